package quorum

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/wait"
)

// A Network is a voter's one listener, which all its services share, and the connections of its log.
// It keeps track of every socket, so that a voter that fails can stop sending at once.
type Network struct {
	settings   *Settings
	node       backend.Node
	handshaker handshaker
	listeners  map[Service]*serviceListener

	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup

	mu          sync.Mutex
	sockets     map[io.Closer]struct{}
	lastWarning time.Time
}

// NewNetwork returns a Network that can dial, but does not listen yet.
func NewNetwork(s *Settings, node backend.Node) *Network {
	ctx, cancel := context.WithCancel(context.Background())
	return &Network{
		settings:   s,
		node:       node,
		handshaker: newHandshaker(s),
		listeners:  map[Service]*serviceListener{},
		ctx:        ctx,
		cancel:     cancel,
		sockets:    map[io.Closer]struct{}{},
	}
}

// Listener returns the listener of one service. It must be called before the network listens.
// Connections to any service that has no listener are refused.
func (n *Network) Listener(service Service) net.Listener {
	n.listeners[service] = newServiceListener(n.node.ID)
	return n.listeners[service]
}

func (n *Network) listen(addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return fmt.Errorf("%s voter %d cannot listen: %w", n.settings.Name, n.node.ID, err)
	}
	n.track(listener)
	n.wg.Go(func() { n.accept(listener) })
	return nil
}

func (n *Network) accept(listener net.Listener) {
	for n.ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil {
			// The cause may pass, as when the process is out of file descriptors.
			n.warnOfRefusal(err)
			n.WaitToRedial()
			continue
		}
		n.wg.Go(func() { n.route(n.trackConn(conn)) })
	}
}

// route does the handshake on a new connection, and hands the connection to the service that it asks for.
func (n *Network) route(raw net.Conn) {
	ctx, cancel := context.WithTimeout(n.ctx, n.settings.ConnectTimeout())
	defer cancel()
	conn, service, err := n.handshaker.asServer(ctx, raw)
	if err != nil {
		n.warnOfRefusal(fmt.Errorf("%s: %w", raw.RemoteAddr(), err))
		return
	}

	listener := n.listeners[service]
	if listener == nil {
		err := errors.Join(errors.New("the peer speaks the protocol of another backend"), raw.Close())
		n.warnOfRefusal(fmt.Errorf("%s: %w", raw.RemoteAddr(), err))
		return
	}
	listener.deliver(n.ctx, conn)
}

// warnOfRefusal logs once a minute at most, since a misconfigured peer redials many times a second.
func (n *Network) warnOfRefusal(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() != nil || peerWentAway(err) || time.Since(n.lastWarning) <= time.Minute {
		return
	}
	n.lastWarning = time.Now()
	n.node.Log.Warn("refused a connection to the voter's listener", "err", err)
}

// Dial connects to a service of a voter. A connection to this voter itself stays within the process.
func (n *Network) Dial(ctx context.Context, voter int32, service Service) (net.Conn, error) {
	if voter == n.node.ID {
		client, server := net.Pipe()
		n.listeners[service].deliver(n.ctx, n.trackConn(server))
		return n.trackConn(client), nil
	}
	if n.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	to, ok := n.settings.controller(voter)
	if !ok {
		return nil, fmt.Errorf("no controller has the id %d", voter)
	}

	ctx, cancel := context.WithTimeout(ctx, n.settings.ConnectTimeout())
	defer cancel()
	raw, err := n.node.Dial(ctx, to.Addr)
	if err != nil {
		return nil, err
	}
	return n.handshaker.asClient(ctx, n.trackConn(raw), to.Addr, service)
}

// Context ends when the network's sockets are closed.
func (n *Network) Context() context.Context { return n.ctx }

// Go runs f in a goroutine that Close waits for. f must return once [Network.Context] has ended.
func (n *Network) Go(f func()) { n.wg.Go(f) }

// WaitToRedial waits for the redial interval. It returns false if the network is closed meanwhile.
func (n *Network) WaitToRedial() bool { return wait.For(n.ctx, n.settings.RedialInterval()) }

// track adds a socket to those that closeSockets closes. If that has happened already, it closes the socket now.
func (n *Network) track(socket io.Closer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() != nil {
		_ = socket.Close()
		return
	}
	n.sockets[socket] = struct{}{}
}

func (n *Network) trackConn(conn net.Conn) net.Conn {
	n.track(conn)
	return &trackedConn{Conn: conn, network: n}
}

// closeSockets closes every present and future socket. Nothing is sent after it returns.
func (n *Network) closeSockets() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cancel()
	for socket := range n.sockets {
		_ = socket.Close()
	}
	clear(n.sockets)
}

// Close closes every socket, and waits for the network's goroutines.
func (n *Network) Close() {
	n.closeSockets()
	n.wg.Wait()
}

// A trackedConn is forgotten by its network when it is closed.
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
