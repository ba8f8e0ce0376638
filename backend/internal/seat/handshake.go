package seat

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
)

// A Lane is what a connection carries.
type Lane byte

// The lanes. That of Kafka's protocol has no greeting, and is known by its first byte: that of a small length.
const (
	LaneRaft  Lane = 'r'
	LaneGRPC  Lane = 'g'
	LaneKafka Lane = 0
)

// A greeting is the magic, the protocol version, the lane and a hash of the cluster id.
// The dialling end sends one, and the other answers with its own, so that both can name a mismatch.
const (
	greetingMagic   = "kctlraft"
	protocolVersion = 1
	versionAt       = len(greetingMagic)
	laneAt          = versionAt + 1
	clusterAt       = laneAt + 1
	greetingSize    = clusterAt + sha256.Size
)

var errOtherCluster = errors.New("the peer belongs to another cluster")

// A greeter secures connections, and lets through only those of its own cluster.
type greeter struct {
	cluster [sha256.Size]byte
	tls     *tls.Config // nil for plain TCP
}

func newGreeter(s *Settings) greeter {
	g := greeter{cluster: sha256.Sum256([]byte(s.ClusterID)), tls: s.TLS.Clone()}
	if g.tls != nil && g.tls.ClientAuth != tls.RequireAnyClientCert {
		g.tls.ClientAuth = tls.RequireAndVerifyClientCert
		g.tls.ClientCAs = cmp.Or(g.tls.ClientCAs, g.tls.RootCAs)
	}
	return g
}

// call greets the voter at addr over raw, which it closes on failure.
func (g greeter) call(ctx context.Context, raw net.Conn, addr string, l Lane) (net.Conn, error) {
	conn := raw
	if g.tls != nil {
		config := g.tls.Clone()
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(addr) // the dial has accepted it
		}
		conn = tls.Client(raw, config)
	}
	if l == LaneKafka {
		return conn, nil
	}
	err := within(ctx, raw, func() error {
		if err := g.send(conn, l); err != nil {
			return err
		}
		var theirs [greetingSize]byte
		if _, err := io.ReadFull(conn, theirs[:]); err != nil {
			return err
		}
		return g.check(theirs)
	})
	if err != nil {
		return nil, fmt.Errorf("greeting the voter at %s: %w", addr, err)
	}
	return conn, nil
}

// answer is the other end of call.
func (g greeter) answer(ctx context.Context, raw net.Conn) (net.Conn, Lane, error) {
	conn := raw
	if g.tls != nil {
		conn = tls.Server(raw, g.tls)
	}
	var theirs [greetingSize]byte
	err := within(ctx, raw, func() error {
		if _, err := io.ReadFull(conn, theirs[:1]); err != nil || theirs[0] == 0 {
			conn = &resumed{Conn: conn, owed: true}
			return err
		}
		if _, err := io.ReadFull(conn, theirs[1:]); err != nil {
			return err
		}
		return errors.Join(g.send(conn, Lane(theirs[laneAt])), g.check(theirs))
	})
	return conn, Lane(theirs[laneAt]), err
}

// resumed gives back the zero byte that was read from a connection.
type resumed struct {
	net.Conn
	owed bool
}

func (c *resumed) Read(p []byte) (int, error) {
	if c.owed && len(p) > 0 {
		p[0], c.owed = 0, false
		return 1, nil
	}
	return c.Conn.Read(p)
}

func (g greeter) send(w io.Writer, l Lane) error {
	_, err := w.Write(append(append([]byte(greetingMagic), protocolVersion, byte(l)), g.cluster[:]...))
	return err
}

func (g greeter) check(theirs [greetingSize]byte) error {
	switch l := Lane(theirs[laneAt]); {
	case string(theirs[:versionAt]) != greetingMagic:
		return errors.New("the peer is not a kctl voter, or only one end uses TLS")
	case theirs[versionAt] != protocolVersion:
		return fmt.Errorf("the peer speaks protocol version %d, and this kctl speaks %d", theirs[versionAt], protocolVersion)
	case [sha256.Size]byte(theirs[clusterAt:]) != g.cluster:
		return errOtherCluster
	case l != LaneRaft && l != LaneGRPC:
		return fmt.Errorf("the peer asks for the unknown service %q", l)
	}
	return nil
}

// wentAway says that a handshake failed as one does with a peer that is stopping or paused.
func wentAway(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) ||
		errors.Is(err, context.DeadlineExceeded)
}

// within runs exchange, and closes conn if that fails or ctx ends first.
func within(ctx context.Context, conn net.Conn, exchange func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := exchange()
	if !stop() {
		return ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
	}
	return err
}
