package nats

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"path/filepath"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/kv"
)

// A member's ports.
const (
	clientPort = iota
	routePort
)

func memberName(index int) string { return fmt.Sprint("member-", index+1) }

// serve runs one local member.
func serve(ctx context.Context, m kv.Member, log *slog.Logger) error {
	options, err := memberOptions(m)
	if err != nil {
		return err
	}
	member, err := server.NewServer(options)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	member.SetLogger(serverLog{log: log, fail: fail}, false, false)

	member.Start()
	<-ctx.Done()
	member.Shutdown()
	member.WaitForShutdown()
	if err := context.Cause(ctx); errors.Is(err, errFatal) {
		return err
	}
	return nil
}

// memberOptions has every setting that differs from the server's defaults.
func memberOptions(m kv.Member) (*server.Options, error) {
	self := netip.MustParseAddrPort(m.Self().Addr(clientPort))
	options := &server.Options{
		ServerName: memberName(m.Index),
		Host:       self.Addr().String(),
		Port:       int(self.Port()),
		NoSigs:     true,
		JetStream:  true,
		StoreDir:   filepath.Join(m.Self().Dir, "data"),
		SyncAlways: true, // By default it syncs every two minutes, and can lose writes that it has acknowledged.
	}
	if len(m.All) > 1 {
		options.Cluster = server.ClusterOpts{Name: m.ClusterID, Host: options.Host, Port: m.Self().Ports[routePort]}
		for _, other := range m.All {
			options.Routes = append(options.Routes, &url.URL{Scheme: "nats", Host: other.Addr(routePort)})
		}
	}
	if m.TLS == (backend.TLSFiles{}) {
		return options, nil
	}

	files := &server.TLSConfigOpts{CaFile: m.TLS.CAFile, CertFile: m.TLS.CertFile, KeyFile: m.TLS.KeyFile, Verify: true}
	config, err := server.GenTLSConfig(files)
	if err != nil {
		return nil, err
	}
	config.RootCAs = config.ClientCAs
	options.TLSConfig = config
	options.TLSVerify = true
	options.Cluster.TLSConfig = config
	return options, nil
}

var errFatal = errors.New("the NATS server cannot run")

// A serverLog is a [server.Logger].
type serverLog struct {
	log  *slog.Logger
	fail context.CancelCauseFunc
}

func (l serverLog) Noticef(format string, args ...any) { l.log.Info(fmt.Sprintf(format, args...)) }
func (l serverLog) Warnf(format string, args ...any)   { l.log.Warn(fmt.Sprintf(format, args...)) }
func (l serverLog) Errorf(format string, args ...any)  { l.log.Error(fmt.Sprintf(format, args...)) }
func (serverLog) Debugf(string, ...any)                {}
func (serverLog) Tracef(string, ...any)                {}

func (l serverLog) Fatalf(format string, args ...any) {
	l.fail(fmt.Errorf("%w: %s", errFatal, fmt.Sprintf(format, args...)))
}
