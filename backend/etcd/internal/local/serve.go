package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend"
)

var errBadArguments = errors.New("these are not the arguments of an etcd member; kctl starts members itself")

func parseSpec(args []string) (memberSpec, error) {
	if len(args) != 1 {
		return memberSpec{}, errBadArguments
	}
	var spec memberSpec
	err := json.Unmarshal([]byte(args[0]), &spec)
	if err != nil || spec.Index < 0 || spec.Index >= len(spec.Peers) {
		return memberSpec{}, errBadArguments
	}
	return spec, nil
}

// Serve runs one member until ctx ends. Its arguments are those of a process from [Cluster.Processes].
func Serve(ctx context.Context, args []string, log *slog.Logger) error {
	spec, err := parseSpec(args)
	if err != nil {
		return err
	}
	remedy := damageRemedy(spec.Dir, len(spec.Peers))
	if err := checkFiles(spec.Dir, remedy); err != nil {
		return err
	}
	previousGCPercent := debug.SetGCPercent(spec.GCPercent)
	defer debug.SetGCPercent(previousGCPercent)

	config := spec.embedConfig()
	established := len(spec.Clients) > 0
	if established && !hasWAL(spec.Dir) {
		log.Warn("this member has lost its data, and asks the others to replace it")
		if err := spec.rejoin(ctx, config); err != nil {
			return err
		}
	}

	if !established && !hasWAL(spec.Dir) {
		if err := spec.awaitPredecessor(ctx, config); err != nil {
			return err
		}
	}

	logLevel := zap.NewAtomicLevelAt(zap.WarnLevel)
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(slogCore{LevelEnabler: logLevel, log: log}))
	var grpcServer atomic.Pointer[grpc.Server]
	config.ServiceRegister = grpcServer.Store

	member, err := embed.StartEtcd(config)
	if err != nil {
		return diagnose(spec.Dir, err, remedy)
	}
	defer func() {
		logLevel.SetLevel(zap.DPanicLevel) // etcd logs the closing of its listeners as errors.
		stop(member, grpcServer.Load(), spec.Election)
	}()
	return spec.run(ctx, member, log)
}

// run looks after a member that has started, until ctx ends or the member fails.
func (m memberSpec) run(ctx context.Context, member *embed.Etcd, log *slog.Logger) error {
	ctx, cancel := context.WithCancel(ctx)
	var compactor sync.WaitGroup
	defer compactor.Wait()
	defer cancel()

	ready := member.Server.ReadyNotify()
	for {
		select {
		case <-ready:
			ready = nil
			log.Info("etcd is serving", "addr", m.Client)
			if err := disarmQuotaAlarms(ctx, member.Server, m.QuotaBytes); err != nil {
				log.Warn("cannot clear etcd's alarm about its quota", "error", err)
			}
			compactor.Go(func() { compactBetweenBursts(ctx, member.Server, log) })
		case <-ctx.Done():
			return nil
		case err := <-member.Err():
			return fmt.Errorf("etcd failed: %w", err)
		case <-member.Server.StopNotify():
			return errors.New("etcd stopped by itself; its log says why")
		}
	}
}

func memberName(index int) string { return fmt.Sprint("member-", index) }

func (m memberSpec) embedConfig() *embed.Config {
	c := embed.NewConfig()
	scheme := "http"
	if m.TLS != (backend.TLSFiles{}) {
		scheme = "https"
		m.configureTLS(c)
	}

	var cluster []string
	for i, addr := range m.Peers {
		cluster = append(cluster, memberName(i)+"="+scheme+"://"+addr)
	}
	c.Name = memberName(m.Index)
	c.Dir = m.Dir
	c.InitialCluster = strings.Join(cluster, ",")
	c.InitialClusterToken = m.Cluster

	c.ListenClientUrls = []url.URL{{Scheme: scheme, Host: m.Client}}
	c.AdvertiseClientUrls = c.ListenClientUrls
	c.ListenPeerUrls = []url.URL{{Scheme: scheme, Host: m.Peers[m.Index]}}
	c.AdvertisePeerUrls = c.ListenPeerUrls
	c.EnableGRPCGateway = false

	m.applyTo(c)
	return c
}

func (m memberSpec) configureTLS(c *embed.Config) {
	c.PeerTLSInfo.TrustedCAFile = m.TLS.CAFile
	c.PeerTLSInfo.CertFile = m.TLS.CertFile
	c.PeerTLSInfo.KeyFile = m.TLS.KeyFile
	c.PeerTLSInfo.ClientCertAuth = true
	// A member's connections may leave from another address than the one in the certificate.
	c.PeerTLSInfo.SkipClientSANVerify = true
	c.ClientTLSInfo = c.PeerTLSInfo

	// On a port that also serves HTTP, TLS would take gRPC through Go's much slower HTTP/2 server.
	c.ListenClientHttpUrls = []url.URL{{Scheme: "https", Host: "127.0.0.1:0"}}
}

func (t tuning) applyTo(c *embed.Config) {
	c.ElectionMs = uint(t.Election.Milliseconds())
	c.TickMs = uint(t.heartbeat().Milliseconds())

	c.MaxTxnOps = uint(t.MaxTxnOps)
	c.MaxRequestBytes = uint(t.MaxRequestBytes)
	c.QuotaBackendBytes = t.QuotaBytes

	c.SnapshotCount = t.RaftEntries
	c.SnapshotCatchUpEntries = t.RaftEntries
	c.AutoCompactionMode = embed.CompactorModePeriodic
	c.AutoCompactionRetention = t.Retention.String()
	c.CompactionBatchLimit = compactionBatch

	// Large txns are slow by design, and describing each in a warning costs time.
	c.WarningApplyDuration = 2 * t.Election
	c.WarningUnaryRequestDuration = 10 * t.Election
}

// disarmQuotaAlarms lets a member that ran out of space take writes again, once its quota has been raised.
func disarmQuotaAlarms(ctx context.Context, server *etcdserver.EtcdServer, quota int64) error {
	hasRoom := server.Backend().Size() < quota/10*9
	if !hasRoom {
		return nil
	}
	for _, alarm := range server.Alarms() {
		if alarm.Alarm != pb.AlarmType_NOSPACE {
			continue
		}
		request := &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: alarm.MemberID, Alarm: alarm.Alarm}
		if _, err := server.Alarm(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

// stop ends a member promptly. Close alone would wait seconds for open watches,
// and for a transfer of leadership to a member that may be stopping too.
func stop(member *embed.Etcd, grpcServer *grpc.Server, electionTimeout time.Duration) {
	transferred := make(chan struct{})
	go func() {
		defer close(transferred)
		_ = member.Server.TryTransferLeadershipOnShutdown() // If this fails, the others elect a leader.
	}()
	select {
	case <-transferred:
	case <-time.After(min(electionTimeout, time.Second)):
	}

	if grpcServer != nil {
		grpcServer.Stop()
	}
	member.Server.HardStop()
	member.Close()
	<-transferred
}
