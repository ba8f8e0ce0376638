package raft

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"testing"

	"github.com/hashicorp/go-hclog"
	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/seat"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/testing/testcert"
	"github.com/kctl/kctl/internal/wait"
)

func greet(t *testing.T, config backend.Config, l seat.Lane) error {
	n := seat.NewNetwork(settingsOf(t, config).Settings, backend.Node{ID: 99, Dial: func(context.Context, string) (net.Conn, error) {
		return net.Dial("tcp", config.Controllers[0].Listen)
	}})
	defer n.Close()
	_, err := n.Dialer(l)(testcluster.Context(t), 1)
	return err
}

func TestMutualTLSWorksAndAPeerWithoutACertificateIsRefused(t *testing.T) {
	secure := testcert.New(t).Config(t)
	c, want := start(t, testcluster.Config{TLS: secure, FailureTimeout: calm}), testcluster.Data{}
	l := testcluster.Elect(t, c.Controllers...)
	commit(t, l, want, testcluster.Fill("key", 3, 10))
	awaitData(t, want, c.Controllers...)
	_, err := c.Broker(t, 10).Join(t.Context(), backend.Member{ID: 10})
	must(t, err)
	if e := receive(t, l.Members(nil), "the member"); !e.Alive {
		t.Fatalf("got %v", e)
	}

	for name, config := range map[string]*tls.Config{
		"plain TCP":      nil,
		"no certificate": {RootCAs: secure.RootCAs},
		"another CA":     {RootCAs: secure.RootCAs, Certificates: testcert.New(t).Config(t).Certificates},
	} {
		stranger := c.Config
		stranger.TLS = config
		for _, l := range []seat.Lane{seat.LaneRaft, seat.LaneGRPC} {
			must(t, greet(t, c.Config, l))
			if greet(t, stranger, l) == nil {
				t.Errorf("a peer with %s was let into lane %c", name, l)
			}
		}
	}
}

func TestPeerOfAnotherClusterIsRefused(t *testing.T) {
	c := start(t, testcluster.Config{Quorum: 1, FailureTimeout: calm})
	testcluster.Elect(t, c.Controllers...)
	other := c.Config
	other.ClusterID = "other"
	wantError(t, greet(t, other, seat.LaneRaft), nil, "another cluster")

	store, err := Driver().Configure(other)
	must(t, err)
	broker, err := store.Open(t.Context(), backend.Node{ID: 10})
	must(t, err)
	defer broker.Close()
	for _, err = range broker.Observe(testcluster.Context(t)) {
		break
	}
	wantError(t, err, backend.ErrUnusable, "another cluster")
}

// A request that failed would start the library's back-off, or lose a vote.
func TestRequestsRideOutAVotersRestart(t *testing.T) {
	// The voters found the cluster, and are closed before they hold an election.
	c := testcluster.Start(t, Driver(), testcluster.Config{Direct: true, FailureTimeout: 4 * testcluster.Timeout})
	testcluster.Open(t, c.Controllers...)
	testcluster.AwaitVoting(t, c.Controllers...)
	testcluster.Close(t, c.Controllers...)
	target := c.Controllers[1]
	refusals := make(chan struct{}, 1)
	n := seat.NewNetwork(settingsOf(t, c.Config).Settings, backend.Node{ID: 1, Dial: func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			wait.Nudge(refusals)
		}
		return conn, err
	}})
	defer n.Close()
	settled := settledHistory(t)
	tr := newTransport(n, settled, admitted, hclog.NewNullLogger(), func(uint64) bool { return true })
	defer tr.Close()
	header := hraft.RPCHeader{ProtocolVersion: hraft.ProtocolVersionMax, ID: []byte("1"), Addr: []byte("1")}

	result := make(chan error, 1)
	go func() {
		result <- tr.AppendEntries("2", "2", &hraft.AppendEntriesRequest{RPCHeader: header, Term: 2}, &hraft.AppendEntriesResponse{})
	}()
	for range 3 {
		receive(t, refusals, "another dial")
	}
	testcluster.Open(t, target)
	must(t, receive(t, result, "the held request"))

	testcluster.Close(t, target)
	testcluster.Open(t, target)
	must(t, tr.RequestVote("2", "2", &hraft.RequestVoteRequest{RPCHeader: header, Term: 3}, &hraft.RequestVoteResponse{}))
}

func TestConfigureRefusesWhatCannotRun(t *testing.T) {
	three := []backend.Peer{{ID: 1}, {ID: 2}, {ID: 3}}
	for says, config := range map[string]backend.Config{
		"1, 3 or 5":      {Controllers: three[:2]},
		"have the id 1":  {Controllers: []backend.Peer{{ID: 1}, {ID: 1}, {ID: 2}}},
		"its only mode":  {Controllers: three, Mode: "classic"},
		"from 1 to 1024": {Controllers: three, Options: backend.Options{optMaxAppendEntries: "2000"}},
	} {
		_, err := Driver().Configure(config)
		wantError(t, err, nil, says)
	}
	_, err := Driver().Configure(backend.Config{Controllers: three, Options: backend.Options{"snapshot_bytes": "0"}})
	if bad, ok := errors.AsType[*backend.OptionError](err); !ok || bad.Key != "snapshot_bytes" {
		t.Fatalf("got %v", err)
	}
}

func TestReportNeedsNoAddressesAndWarnsOfATimeoutThatIsTooShort(t *testing.T) {
	store, err := Driver().Configure(backend.Config{Controllers: []backend.Peer{{ID: 1}}, FailureTimeout: 1})
	must(t, err)
	if r := store.Report(); r.FailureTimeout != seat.MinFailureTimeout || len(r.Warnings) != 1 || r.Settings["heartbeat_timeout"] != "25ms" {
		t.Fatalf("got %+v", r)
	}
	_, err = store.Open(t.Context(), backend.Node{ID: 10})
	wantError(t, err, nil, "has no address")
}
