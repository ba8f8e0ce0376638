package replica

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/wire"
)

// A sender sends the node's requests to one other voter, over one connection.
type sender struct {
	replica *Replica
	to      int32
	conn    *wire.Conn // nil while it is not connected
	socket  *idleLimitedConn
}

// An idleLimitedConn limits each silence, and not a whole reply. On a slow link,
// a limit on the reply would fail the same records or piece of a snapshot for ever.
type idleLimitedConn struct {
	net.Conn
	timeout time.Duration
}

func (c *idleLimitedConn) Read(buffer []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(buffer)
}

// run sends each request, and gives the outcome to the node, until the replica stops.
// It also connects while it has nothing to send, so that no election waits for a handshake.
func (s *sender) run(outbox <-chan kraft.Request) {
	r := s.replica
	defer s.disconnect()
	reconnect := time.NewTicker(r.opts.FetchTimeout / 4)
	defer reconnect.Stop()
	for {
		select {
		case req := <-outbox:
			reply, err := s.send(req)
			_ = r.Do(r.lifetime, func(n *kraft.Node) {
				if err != nil {
					n.HandleFailure(req)
				} else {
					n.HandleReply(req, reply)
				}
			})
		case <-reconnect.C:
			_ = s.connect(r.opts.ElectionTimeout)
		case <-r.lifetime.Done():
			return
		}
	}
}

func (s *sender) send(req kraft.Request) (kraft.Reply, error) {
	opts := &s.replica.opts
	wasConnected := s.conn != nil
	if err := s.connect(opts.RequestTimeout); err != nil {
		return kraft.Reply{}, err
	}

	s.socket.timeout = opts.RequestTimeout + req.Wait
	envelope := wire.Envelope{ClusterID: &opts.ClusterID, LogID: opts.LogIdentity.FinalID(), MaxBytes: opts.FetchBytes}
	reply, logID, err := s.conn.Exchange(s.replica.lifetime, req, envelope)
	if err != nil {
		s.disconnect()
		if wasConnected && wire.Transient(err) && !errors.Is(err, os.ErrDeadlineExceeded) {
			// The voter may have restarted while the connection was idle, so a new connection gets one try.
			return s.send(req)
		}
		opts.Log.Debug("a request to a voter failed", "request", req.Kind, "voter", s.to, "err", err)
		return kraft.Reply{}, err
	}

	if reply.Code != kraft.OK {
		return reply, nil
	}
	return reply, opts.LogIdentity.Follow(uint64(req.Epoch), logID)
}

// connect does nothing if there is a connection already.
func (s *sender) connect(timeout time.Duration) error {
	if s.conn != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.replica.lifetime, timeout)
	defer cancel()
	socket, err := s.replica.opts.Dial(ctx, s.to)
	if err != nil {
		return err
	}
	s.socket = &idleLimitedConn{Conn: socket, timeout: timeout}
	s.conn, err = wire.NewConn(ctx, s.socket)
	return err
}

func (s *sender) disconnect() {
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
}
