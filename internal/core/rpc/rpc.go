// Package rpc makes the gRPC servers and connections of nodes, and streams metadata over them.
package rpc

import (
	"crypto/tls"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

const (
	// maxMessageBytes admits an explicit assignment for ten million partitions.
	maxMessageBytes = 256 << 20
	// A fixed window spares a new connection the probing that would slow its first snapshot.
	windowBytes = 8 << 20
	// Calls that wait have no deadline, so pings must find a connection that has gone silent.
	pingInterval = 10 * time.Second
	pingTimeout  = 20 * time.Second
)

func transport(config *tls.Config) credentials.TransportCredentials {
	if config == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(config)
}

// NewServer returns a server, with mutual TLS unless config is nil.
func NewServer(config *tls.Config) *grpc.Server {
	return grpc.NewServer(
		grpc.Creds(transport(config)),
		grpc.MaxRecvMsgSize(maxMessageBytes),
		grpc.InitialWindowSize(windowBytes),
		grpc.InitialConnWindowSize(windowBytes),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
	)
}

// Dial returns a connection that is made on first use, and made again soon after it breaks.
func Dial(addr string, config *tls.Config, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	reconnect := backoff.Config{
		BaseDelay:  10 * time.Millisecond,
		Multiplier: 1.5,
		Jitter:     0.2,
		MaxDelay:   200 * time.Millisecond,
	}
	options = append(options,
		grpc.WithTransportCredentials(transport(config)),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)),
		grpc.WithInitialWindowSize(windowBytes),
		grpc.WithInitialConnWindowSize(windowBytes),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingTimeout}),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 5 * time.Second}),
	)
	return grpc.NewClient("passthrough:///"+addr, options...)
}
