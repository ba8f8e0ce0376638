package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
)

// Dial connects the node to addr. While the proxy is cut it blocks.
func (p *Proxy) Dial(ctx context.Context, addr string) (net.Conn, error) {
	connCtx := p.connContext()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(connCtx, cancel)
	defer stop()

	// The far end comes first, so that the caller sees a refusal as it would without a proxy.
	far, err := p.connect(ctx, addr)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err}
	}
	nodeEnd, proxyEnd, err := connectedPair()
	if err != nil {
		closeAll(far)
		return nil, err
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		closeAll(far, nodeEnd, proxyEnd)
		return nil, net.ErrClosed
	}
	p.wg.Go(func() { p.carry(connCtx, proxyEnd, far) })
	return dialedConn{Conn: nodeEnd, remote: far.RemoteAddr()}, nil
}

// A dialedConn names the address that was asked for as its peer.
type dialedConn struct {
	net.Conn
	remote net.Addr
}

func (d dialedConn) RemoteAddr() net.Addr { return d.remote }

// Expose returns an address at which others reach the node's listener at addr.
func (p *Proxy) Expose(addr string) (string, error) {
	l, err := listen()
	if err != nil {
		return "", err
	}
	p.wg.Go(func() {
		<-p.ctx.Done()
		_ = l.Close()
	})
	p.wg.Go(func() { p.acceptFor(l, addr) })
	return l.Addr().String(), nil
}

// acceptFor carries each of a listener's connections to the node at addr, until the listener is closed.
func (p *Proxy) acceptFor(l *net.TCPListener, addr string) {
	for {
		far, err := l.AcceptTCP()
		if err != nil {
			return
		}
		connCtx := p.connContext()
		p.wg.Go(func() {
			node, err := p.connect(connCtx, addr)
			if err != nil {
				closeAll(far)
				return
			}
			p.carry(connCtx, node, far)
		})
	}
}

func (p *Proxy) connect(ctx context.Context, addr string) (*net.TCPConn, error) {
	if err := p.awaitPassage(ctx, 0); err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used = true
	return conn.(*net.TCPConn), nil
}

// A direction is one of the two in which a connection carries data.
type direction int

const (
	fromNode direction = iota
	toNode
)

// carry copies both ways until both ends have finished, one has failed, or ctx ends.
func (p *Proxy) carry(ctx context.Context, node, far *net.TCPConn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer closeAll(node, far)
	stop := context.AfterFunc(ctx, func() { closeAll(node, far) })
	defer stop()

	copyOrHangUp := func(from, to *net.TCPConn, d direction) {
		if err := p.copy(ctx, from, to, d); err != nil {
			cancel()
		}
	}
	var wg sync.WaitGroup
	wg.Go(func() { copyOrHangUp(node, far, fromNode) })
	wg.Go(func() { copyOrHangUp(far, node, toNode) })
	wg.Wait()
}

// copy passes on one direction's data and its end, each only while the proxy is not cut.
func (p *Proxy) copy(ctx context.Context, from, to *net.TCPConn, d direction) error {
	buf := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buf)
		sentByNode := 0
		if d == fromNode {
			sentByNode = n
		}
		if err := p.awaitPassage(ctx, sentByNode); err != nil {
			return err
		}

		if errors.Is(readErr, io.EOF) {
			return to.CloseWrite()
		}
		if readErr != nil {
			return readErr
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return err
		}
	}
}

func listen() (*net.TCPListener, error) {
	return net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
}

// connectedPair returns the two ends of a loopback connection. Unlike net.Pipe it has buffers, so that a
// small write to a cut proxy succeeds as it would on a real network.
func connectedPair() (net.Conn, *net.TCPConn, error) {
	l, err := listen()
	if err != nil {
		return nil, nil, err
	}
	defer l.Close()
	nodeEnd, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		return nil, nil, err
	}
	proxyEnd, err := l.AcceptTCP()
	if err != nil {
		closeAll(nodeEnd)
		return nil, nil, err
	}
	return nodeEnd, proxyEnd, nil
}

func closeAll(conns ...net.Conn) {
	for _, conn := range conns {
		_ = conn.Close()
	}
}
