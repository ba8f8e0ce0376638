package rpc

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
)

// A Droppable is a connection that can be made to start afresh.
type Droppable struct {
	*grpc.ClientConn
	socket atomic.Pointer[net.Conn]
}

// DialDroppable is [Dial] for a connection that is kept through faults of the network.
func DialDroppable(addr string, config *tls.Config) (*Droppable, error) {
	d := &Droppable{}
	var err error
	d.ClientConn, err = Dial(addr, config, grpc.WithContextDialer(d.dial))
	return d, err
}

func (d *Droppable) dial(ctx context.Context, addr string) (net.Conn, error) {
	var dialer net.Dialer
	socket, err := dialer.DialContext(ctx, "tcp", addr)
	if err == nil {
		d.socket.Store(&socket)
	}
	return socket, err
}

// Drop closes a socket that has gone silent, which fails its calls and makes gRPC dial again.
// TCP would retry ever more seldom, and so stay silent for long after the link had come back.
func (d *Droppable) Drop() {
	if socket := d.socket.Load(); socket != nil && d.GetState() == connectivity.Ready {
		_ = (*socket).Close()
	}
}
