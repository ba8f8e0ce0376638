package quorum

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

// A Service is one of the protocols that share a voter's listener.
type Service byte

// The services. Kafka's protocol has no greeting. It is recognised by its first byte, which is always zero
// because a request starts with a small big-endian length.
const (
	ServiceRaft  Service = 'r'
	ServiceGRPC  Service = 'g'
	ServiceKafka Service = 0
)

// A greeting opens a connection: the magic, the protocol version, the service, and a hash of the cluster id.
// The client sends its greeting and the server answers with its own, so that both ends can name a mismatch.
type greeting [greetingSize]byte

const (
	greetingMagic   = "kctlraft"
	protocolVersion = 1

	versionAt    = len(greetingMagic)
	serviceAt    = versionAt + 1
	clusterAt    = serviceAt + 1
	greetingSize = clusterAt + sha256.Size
)

func (g *greeting) service() Service { return Service(g[serviceAt]) }

var errOtherCluster = errors.New("the peer belongs to another cluster")

// A handshaker sets up TLS on a connection, and refuses a peer of another cluster.
type handshaker struct {
	clusterHash [sha256.Size]byte
	tls         *tls.Config // nil for plain TCP
}

func newHandshaker(s *Settings) handshaker {
	config := s.TLS.Clone()
	if config != nil && config.ClientAuth != tls.RequireAnyClientCert {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		config.ClientCAs = cmp.Or(config.ClientCAs, config.RootCAs)
	}
	return handshaker{clusterHash: sha256.Sum256([]byte(s.ClusterID)), tls: config}
}

// asClient does the handshake with the voter at addr. It closes raw on failure.
func (h handshaker) asClient(ctx context.Context, raw net.Conn, addr string, service Service) (net.Conn, error) {
	conn := raw
	if h.tls != nil {
		config := h.tls.Clone()
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(addr) // The address is well formed, since the dial succeeded.
		}
		conn = tls.Client(raw, config)
	}
	if service == ServiceKafka {
		return conn, nil
	}

	err := closeOnFailure(ctx, raw, func() error { return h.greet(conn, service) })
	if err != nil {
		return nil, fmt.Errorf("greeting the voter at %s: %w", addr, err)
	}
	return conn, nil
}

// asServer does the handshake on an accepted connection, and returns the service that the client asks for.
// It closes raw on failure.
func (h handshaker) asServer(ctx context.Context, raw net.Conn) (net.Conn, Service, error) {
	conn := raw
	if h.tls != nil {
		conn = tls.Server(raw, h.tls)
	}

	var service Service
	err := closeOnFailure(ctx, raw, func() (err error) {
		service, err = h.answer(conn)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	if service == ServiceKafka {
		conn = &zeroPrefixedConn{Conn: conn}
	}
	return conn, service, nil
}

// greet sends the client's greeting, and checks the server's.
func (h handshaker) greet(conn net.Conn, service Service) error {
	if err := h.send(conn, service); err != nil {
		return err
	}
	var theirs greeting
	if _, err := io.ReadFull(conn, theirs[:]); err != nil {
		return err
	}
	return h.check(theirs)
}

// answer checks the client's greeting, and sends the server's. Of a request in Kafka's protocol it reads one byte.
func (h handshaker) answer(conn net.Conn) (Service, error) {
	var theirs greeting
	if _, err := io.ReadFull(conn, theirs[:1]); err != nil {
		return 0, err
	}
	if theirs[0] == 0 {
		return ServiceKafka, nil
	}
	if _, err := io.ReadFull(conn, theirs[1:]); err != nil {
		return 0, err
	}

	// Even a client that is refused gets a greeting, from which it learns why.
	sendErr := h.send(conn, theirs.service())
	return theirs.service(), errors.Join(sendErr, h.check(theirs))
}

func (h handshaker) send(w io.Writer, service Service) error {
	var ours greeting
	copy(ours[:], greetingMagic)
	ours[versionAt] = protocolVersion
	ours[serviceAt] = byte(service)
	copy(ours[clusterAt:], h.clusterHash[:])
	_, err := w.Write(ours[:])
	return err
}

func (h handshaker) check(theirs greeting) error {
	version := theirs[versionAt]
	service := theirs.service()
	switch {
	case string(theirs[:versionAt]) != greetingMagic:
		return errors.New("the peer is not a kctl voter, or only one end uses TLS")
	case version != protocolVersion:
		return fmt.Errorf("the peer speaks protocol version %d, and this kctl speaks %d", version, protocolVersion)
	case [sha256.Size]byte(theirs[clusterAt:]) != h.clusterHash:
		return errOtherCluster
	case service != ServiceRaft && service != ServiceGRPC:
		return fmt.Errorf("the peer asks for the unknown service %q", service)
	}
	return nil
}

// A zeroPrefixedConn puts back the zero byte that the handshake has read from a request in Kafka's protocol.
type zeroPrefixedConn struct {
	net.Conn
	zeroRead bool
}

func (c *zeroPrefixedConn) Read(p []byte) (int, error) {
	if c.zeroRead || len(p) == 0 {
		return c.Conn.Read(p)
	}
	c.zeroRead = true
	p[0] = 0
	return 1, nil
}

// peerWentAway says that a handshake failed in the way it does when the peer is stopping or paused.
func peerWentAway(err error) bool {
	return errors.Is(err, io.EOF) ||
		errors.Is(err, syscall.ECONNRESET) ||
		errors.Is(err, syscall.EPIPE) ||
		errors.Is(err, context.DeadlineExceeded)
}

// closeOnFailure runs exchange, and closes conn if that fails or ctx ends first.
func closeOnFailure(ctx context.Context, conn net.Conn, exchange func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := exchange()
	inTime := stop()
	if !inTime {
		return ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
	}
	return err
}
