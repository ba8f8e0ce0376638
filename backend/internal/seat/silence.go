package seat

import (
	"context"
	"net"
	"time"
)

type dialer = func(ctx context.Context, addr string) (net.Conn, error)

// impatient has the kernel end a connection whose other host has gone silent. TCP would try again ever more seldom, and
// keep a voter that is back waiting. A shorter timeout on requests would also cut off a follower that is only slow.
func impatient(dial dialer, limit time.Duration) dialer {
	return func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := dial(ctx, addr)
		if tcp, ok := conn.(*net.TCPConn); ok { // where an option is missing, that timeout remains
			_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: limit, Interval: time.Second, Count: 3})
			if raw, err := tcp.SyscallConn(); err == nil {
				_ = raw.Control(func(fd uintptr) { limitRetransmission(int(fd), limit) })
			}
		}
		return conn, err
	}
}
