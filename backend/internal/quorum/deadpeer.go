package quorum

import (
	"context"
	"net"
	"time"
)

type dialFunc = func(ctx context.Context, addr string) (net.Conn, error)

// withDeadPeerTimeout has the kernel end a connection whose other host has acknowledged nothing for the timeout.
//
// Left alone, TCP retransmits ever more seldom, which keeps a voter waiting after its host is back.
// A shorter timeout on requests is no cure, since it would also cut off a follower that is only slow.
func withDeadPeerTimeout(dial dialFunc, timeout time.Duration) dialFunc {
	return func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := dial(ctx, addr)
		if tcp, ok := conn.(*net.TCPConn); ok {
			setDeadPeerTimeout(tcp, timeout)
		}
		return conn, err
	}
}

// setDeadPeerTimeout ignores errors: where the system lacks an option, the timeout on requests still applies.
func setDeadPeerTimeout(conn *net.TCPConn, timeout time.Duration) {
	_ = conn.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: timeout, Interval: time.Second, Count: 3})
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { limitRetransmission(int(fd), timeout) })
	}
}
