// Package proxy carries one node's TCP connections over loopback, so that a test can cut them.
package proxy

import (
	"context"
	"sync"
)

// A Proxy stands between one node and the network. While it is cut nothing crosses it, not even the
// closing of a connection. As in TCP, what was sent meanwhile arrives once it is healed.
type Proxy struct {
	ctx    context.Context // ends with Close
	cancel context.CancelFunc
	wg     sync.WaitGroup

	mu        sync.Mutex
	healed    chan struct{}   // nil unless the proxy is cut
	conns     context.Context // ends when the present connections are dropped
	dropConns context.CancelFunc
	used      bool

	// These two are for CutAfter.
	bytesUntilCut int
	pendingCut    chan struct{} // nil unless a cut is pending
}

// New returns a proxy that is not cut.
func New() *Proxy {
	p := &Proxy{}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.conns, p.dropConns = context.WithCancel(p.ctx)
	return p
}

// Cut stops all traffic, in both directions.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

func (p *Proxy) cut() {
	if p.healed == nil {
		p.healed = make(chan struct{})
	}
}

// CutAfter cuts the proxy when the node has sent about n more bytes, and then closes the channel.
func (p *Proxy) CutAfter(n int) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bytesUntilCut = n
	p.pendingCut = make(chan struct{})
	return p.pendingCut
}

// Heal lets traffic flow again, and calls off a CutAfter.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.healed != nil {
		close(p.healed)
	}
	p.healed = nil
	p.pendingCut = nil
}

// Drop closes every present connection at both ends, and loses what a cut has held back.
func (p *Proxy) Drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropConns()
	p.conns, p.dropConns = context.WithCancel(p.ctx)
}

// Used reports whether any connection has been made through the proxy.
func (p *Proxy) Used() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}

// Close drops every connection, stops listening and waits for the proxy's goroutines.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.wg.Wait()
}

// connContext returns the context of a connection that begins now.
func (p *Proxy) connContext() context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.conns
}

// awaitPassage waits until the proxy is not cut. It first counts the bytes that the node is sending towards CutAfter.
func (p *Proxy) awaitPassage(ctx context.Context, sentByNode int) error {
	p.mu.Lock()
	p.bytesUntilCut -= sentByNode
	if p.pendingCut != nil && p.bytesUntilCut < 0 {
		p.cut()
		close(p.pendingCut)
		p.pendingCut = nil
	}
	healed := p.healed
	p.mu.Unlock()

	if healed != nil {
		select {
		case <-healed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
