package seat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/wait"
)

// A Network is a voter's one listener, shared by the lanes, and its log's connections.
// It knows every socket, so that the voter can fall silent at once.
type Network struct {
	settings *Settings
	node     backend.Node
	greeter  greeter
	lanes    map[Lane]*laneListener

	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup

	mu          sync.Mutex
	sockets     map[io.Closer]struct{}
	lastRefusal time.Time
}

// NewNetwork does not listen yet.
func NewNetwork(s *Settings, node backend.Node) *Network {
	n := &Network{settings: s, node: node, greeter: newGreeter(s), sockets: map[io.Closer]struct{}{}}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.lanes = map[Lane]*laneListener{}
	return n
}

func (n *Network) listen(addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return fmt.Errorf("%s voter %d cannot listen: %w", n.settings.Name, n.node.ID, err)
	}
	n.remember(listener)
	n.wg.Go(func() {
		for n.ctx.Err() == nil {
			conn, err := listener.Accept()
			if err != nil {
				n.refused(err)
				n.Pause() // such as for want of file descriptors
				continue
			}
			n.wg.Go(func() { n.admit(n.track(conn)) })
		}
	})
	return nil
}

func (n *Network) admit(raw net.Conn) {
	ctx, cancel := context.WithTimeout(n.ctx, n.settings.ConnectTimeout())
	defer cancel()
	conn, l, err := n.greeter.answer(ctx, raw)
	if err == nil && n.lanes[l] == nil {
		err = errors.Join(errors.New("the peer speaks the protocol of another backend"), raw.Close())
	}
	if err != nil {
		n.refused(fmt.Errorf("%s: %w", raw.RemoteAddr(), err))
		return
	}
	n.lanes[l].deliver(n.ctx, conn)
}

// refused logs sparingly, since a misconfigured peer redials many times a second.
func (n *Network) refused(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() == nil && !wentAway(err) && time.Since(n.lastRefusal) > time.Minute {
		n.lastRefusal = time.Now()
		n.node.Log.Warn("refused a connection to the voter's listener", "err", err)
	}
}

// Listener returns that of a lane. A lane for which nobody has asked before the network listens is refused.
func (n *Network) Listener(l Lane) net.Listener {
	n.lanes[l] = newLaneListener(n.node.ID)
	return n.lanes[l]
}

// Dialer returns a function that opens a lane to a voter. The one to this voter itself stays in the process.
func (n *Network) Dialer(l Lane) func(context.Context, int32) (net.Conn, error) {
	return func(ctx context.Context, id int32) (net.Conn, error) {
		if id == n.node.ID {
			near, far := net.Pipe()
			n.lanes[l].deliver(n.ctx, n.track(far))
			return n.track(near), nil
		}
		i := slices.IndexFunc(n.settings.Controllers, func(p backend.Peer) bool { return p.ID == id })
		if n.ctx.Err() != nil {
			return nil, net.ErrClosed
		} else if i < 0 {
			return nil, fmt.Errorf("no controller has the id %d", id)
		}
		ctx, cancel := context.WithTimeout(ctx, n.settings.ConnectTimeout())
		defer cancel()
		addr := n.settings.Controllers[i].Addr
		raw, err := n.node.Dial(ctx, addr)
		if err != nil {
			return nil, err
		}
		return n.greeter.call(ctx, n.track(raw), addr, l)
	}
}

// Context ends when the network falls silent.
func (n *Network) Context() context.Context { return n.ctx }

// Go runs f, which must end with the context, as one of the goroutines that Close waits for.
func (n *Network) Go(f func()) { n.wg.Go(f) }

// Pause waits before another dial, and says whether the network is still there.
func (n *Network) Pause() bool { return wait.For(n.ctx, n.settings.RedialInterval()) }

func (n *Network) remember(socket io.Closer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() != nil {
		_ = socket.Close()
		return
	}
	n.sockets[socket] = struct{}{}
}

func (n *Network) track(conn net.Conn) net.Conn {
	n.remember(conn)
	return &trackedConn{conn, n}
}

// silence closes every socket, for good. Nothing is sent after it returns.
func (n *Network) silence() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cancel()
	for socket := range n.sockets {
		_ = socket.Close()
	}
	clear(n.sockets)
}

// Close silences the network, and waits for its goroutines.
func (n *Network) Close() {
	n.silence()
	n.wg.Wait()
}

type trackedConn struct {
	net.Conn
	network *Network
}

func (c *trackedConn) Close() error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	delete(c.network.sockets, c.Conn)
	return c.Conn.Close()
}

// A laneListener hands the connections of one lane to the library that serves it.
type laneListener struct {
	addr   voterAddr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newLaneListener(id int32) *laneListener {
	return &laneListener{addr: voterAddr(strconv.Itoa(int(id))), conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *laneListener) deliver(ctx context.Context, conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-ctx.Done():
		_ = conn.Close()
	}
}

func (l *laneListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *laneListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *laneListener) Addr() net.Addr { return l.addr }

type voterAddr string

func (voterAddr) Network() string  { return "raft" }
func (a voterAddr) String() string { return string(a) }
