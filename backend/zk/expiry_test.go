package zk

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/need"
)

const (
	expiryTimeout = 2 * time.Second

	// These make the test binary a controller that stops itself.
	zombieConnect = "TEST_ZOMBIE_CONNECT"
	zombieVerdict = "TEST_ZOMBIE_VERDICT"
	zombieSign    = "/zombie"
)

func zombieConfig(connect string) backend.Config {
	return backend.Config{ClusterID: "zombie", FailureTimeout: expiryTimeout, Options: backend.Options{connectKey: connect}}
}

// zombie stops itself between deciding and committing, and writes down how the commit ended.
func zombie(t *testing.T) {
	c, _ := open(t, configure(t, zombieConfig(os.Getenv(zombieConnect))), 1, host.Dial)
	term := lead(t, c)
	must(t, multi{c.create(zombieSign, nil, zk.FlagEphemeral)}.apply(t.Context(), &c.bulk))
	host.PauseSelf()
	// The signal may take a moment. The file is made only while this process is stopped.
	testcluster.Eventually(t, func() error {
		_, err := os.Stat(os.Getenv(zombieVerdict))
		return err
	})
	_, err := term.Commit(t.Context(), testcluster.NewBatch(testcluster.Group{testcluster.Put("contested", "zombie")}))
	await(t, term.Done(), "the term to end")
	if !errors.Is(err, backend.ErrFenced) {
		t.Fatalf("the commit returned %v, want ErrFenced", err)
	}
	must(t, os.WriteFile(os.Getenv(zombieVerdict), []byte("fenced"), 0o600))
}

// KAFKA-6082
func TestPausedControllersCommitIsRefusedByTheStoreAfterAllItsSessionsExpired(t *testing.T) {
	if os.Getenv(zombieConnect) != "" {
		zombie(t)
		return
	}
	need.ZooKeeper(t)
	ctx := testcluster.Context(t)
	local := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: expiryTimeout}).Store.(*store)
	connect, verdict := local.ensemble.servers[0]+"/paused", filepath.Join(t.TempDir(), "verdict")
	old := spawn(t, host.Spec{
		Args: []string{"-test.run=^" + t.Name() + "$"},
		Env:  append(os.Environ(), zombieConnect+"="+connect, zombieVerdict+"="+verdict),
	})
	must(t, host.Await(ctx, old, host.Paused))

	config := zombieConfig(connect)
	config.FailureTimeout = bulkTimeout(expiryTimeout) // the successor is not meant to expire
	s := configure(t, config)
	c, _ := open(t, s, 2, host.Dial)
	commit(t, lead(t, c), testcluster.Put("contested", "successor"))
	for sign := get(t, &c.bulk, zombieSign, watchedData); sign.found; sign = get(t, &c.bulk, zombieSign, watchedData) {
		sign.awaitChange(ctx)
		must(t, ctx.Err())
	}

	must(t, os.WriteFile(verdict, nil, 0o600))
	testcluster.Signal(t, old, syscall.SIGCONT)
	must(t, host.Await(ctx, old, host.Gone))
	if got, _ := os.ReadFile(verdict); string(got) != "fenced" {
		t.Fatal("the store did not refuse the commit")
	}
	must(t, stored(t, s).Diff(testcluster.Data{"contested": []byte("successor")}))
}

func TestExpiry(t *testing.T) {
	need.ZooKeeper(t)
	c := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: expiryTimeout})
	run := func(name string, check func(*testing.T, *testcluster.Cluster)) {
		t.Run(name, func(t *testing.T) {
			testcluster.Open(t, c.Controllers...)
			defer testcluster.Close(t, c.Controllers...)
			check(t, c)
		})
	}
	run("OldControllerNeverPicksUpItsSuccessorsEpoch", epochOnlyByElection) // KAFKA-1096
	run("ExpiryIsHandledWhileCallersAreBlocked", expiryBesideBlockedCalls)  // KAFKA-6879
}

func epochOnlyByElection(t *testing.T, c *testcluster.Cluster) {
	ctx := testcluster.Context(t)
	old := testcluster.Elect(t, c.Controllers[0])
	epoch := old.Epoch()
	old.Node.Link.Cut()
	successor := testcluster.Elect(t, c.Controllers[1])
	old.Node.Link.Heal()

	await(t, old.Done(), "the old term to end")
	for seen, err := range old.Node.Observe(ctx) {
		must(t, err)
		if seen.Epoch >= successor.Epoch() {
			break
		}
	}
	if err := old.Confirm(ctx); err == nil || old.Epoch() != epoch {
		t.Fatalf("having seen its successor, the term of epoch %d has epoch %d and Confirm returns %v", epoch, old.Epoch(), err)
	}
	must(t, old.Resign(ctx))
	must(t, successor.Resign(ctx))
	if next := testcluster.Elect(t, old.Node); next.Epoch() <= successor.Epoch() {
		t.Fatalf("epoch %d followed %d", next.Epoch(), successor.Epoch())
	}
}

func expiryBesideBlockedCalls(t *testing.T, c *testcluster.Cluster) {
	ctx, cancel := context.WithCancel(testcluster.Context(t))
	var blocked sync.WaitGroup
	defer blocked.Wait()
	defer cancel()
	l, m := testcluster.Elect(t, c.Controllers[0]), backend.Member{ID: 7, Incarnation: 1}
	session, err := l.Node.Join(ctx, m)
	must(t, err)
	l.Members(nil) // which nobody reads
	observing := make(chan struct{})
	blocked.Go(func() {
		for _, err := range l.Node.Observe(ctx) {
			if err == nil {
				close(observing)
				<-ctx.Done()
			}
		}
	})
	await(t, observing, "the observer to block")

	l.Node.Link.Cut()
	blocked.Go(func() { _, _ = l.Commit(ctx, testcluster.NewBatch(testcluster.Group{testcluster.Put("stuck", "")})) })
	await(t, l.Done(), "the term to end beside a blocked commit")
	for e := range testcluster.Elect(t, c.Controllers[1]).Members([]backend.Member{m}) {
		if !e.Alive {
			break
		}
	}
	l.Node.Link.Heal()
	await(t, session.Done(), "the member to learn of its expiry")
	_, err = l.Node.Join(ctx, m)
	must(t, err)
}
