package raft

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"testing"

	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/testing/testcert"
	"github.com/kctl/kctl/internal/wait"
)

// handshake connects to a service of voter 1, as a node with the given Config.
func handshake(t *testing.T, config backend.Config, service quorum.Service) error {
	dial := func(context.Context, string) (net.Conn, error) {
		return net.Dial("tcp", config.Controllers[0].Listen)
	}
	network := quorum.NewNetwork(protocolOf(t, config).settings, backend.Node{ID: 99, Dial: dial})
	defer network.Close()
	_, err := network.Dial(testcluster.Context(t), 1, service)
	return err
}

func TestMutualTLSWorksAndAPeerWithoutACertificateIsRefused(t *testing.T) {
	secure := testcert.New(t).Config(t)
	c := start(t, testcluster.Config{TLS: secure, FailureTimeout: longTimeout})
	want := testcluster.Data{}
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
		untrusted := c.Config
		untrusted.TLS = config
		for _, service := range []quorum.Service{quorum.ServiceRaft, quorum.ServiceGRPC} {
			must(t, handshake(t, c.Config, service))
			if handshake(t, untrusted, service) == nil {
				t.Errorf("a peer with %s was let into service %c", name, service)
			}
		}
	}
}

func TestPeerOfAnotherClusterIsRefused(t *testing.T) {
	c := start(t, testcluster.Config{Quorum: 1, FailureTimeout: longTimeout})
	testcluster.Elect(t, c.Controllers...)
	other := c.Config
	other.ClusterID = "other"
	wantError(t, handshake(t, other, quorum.ServiceRaft), nil, "another cluster")

	store, err := Driver().Configure(other)
	must(t, err)
	broker, err := store.Open(t.Context(), backend.Node{ID: 10})
	must(t, err)
	defer broker.Close()
	err = testcluster.ObserveOnce(testcluster.Context(t), broker)
	wantError(t, err, backend.ErrUnusable, "another cluster")
}

// A request that failed would start the library's back-off, or lose a vote.
func TestRequestsRideOutAVotersRestart(t *testing.T) {
	// The voters found the cluster, and are closed before they hold an election.
	c := testcluster.Start(t, Driver(), testcluster.Config{Direct: true, FailureTimeout: noTimeout})
	testcluster.Open(t, c.Controllers...)
	testcluster.AwaitVoting(t, c.Controllers...)
	testcluster.Close(t, c.Controllers...)
	target := c.Controllers[1]
	failedDials := make(chan struct{}, 1)
	dial := func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			wait.Nudge(failedDials)
		}
		return conn, err
	}
	leader := newFakeLeader(t, c, dial, func(uint64) bool { return true })

	// A leader's request to a voter that is down is repeated until the voter is back.
	result := make(chan error, 1)
	go func() {
		req := &hraft.AppendEntriesRequest{RPCHeader: fakeLeaderHeader(), Term: 2}
		result <- leader.AppendEntries("2", "2", req, &hraft.AppendEntriesResponse{})
	}()
	for range 3 {
		receive(t, failedDials, "another dial")
	}
	testcluster.Open(t, target)
	must(t, receive(t, result, "the repeated request"))

	// A request for a vote gets through although the pooled connection is to the voter's last run.
	testcluster.Close(t, target)
	testcluster.Open(t, target)
	vote := &hraft.RequestVoteRequest{RPCHeader: fakeLeaderHeader(), Term: 3}
	must(t, leader.RequestVote("2", "2", vote, &hraft.RequestVoteResponse{}))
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
	r := store.Report()
	if r.FailureTimeout != quorum.MinFailureTimeout || r.Settings["heartbeat_timeout"] != "25ms" {
		t.Fatalf("got %+v", r)
	}
	if len(r.Warnings) != 1 {
		t.Fatalf("got the warnings %q", r.Warnings)
	}

	_, err = store.Open(t.Context(), backend.Node{ID: 10})
	wantError(t, err, nil, "has no address")
}
