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

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/zk/internal/client"
	"github.com/kctl/kctl/backend/zk/internal/local"
	"github.com/kctl/kctl/backend/zk/internal/zktest"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/need"
)

const (
	expiryTimeout = 2 * time.Second

	// These environment variables make the test binary a zombie: a controller that pauses itself.
	zombieConnectEnv = "TEST_ZOMBIE_CONNECT"
	zombieResultEnv  = "TEST_ZOMBIE_RESULT" // the path of a file
	// zombieZnode is an ephemeral znode of the zombie's data session, which shows when that has expired.
	zombieZnode = "/zombie"
)

func zombieConfig(connect string) backend.Config {
	options := backend.Options{client.ConnectKey: connect}
	return backend.Config{ClusterID: "zombie", FailureTimeout: expiryTimeout, Options: options}
}

// runZombie pauses its process between deciding and committing, and writes down how the commit ended.
func runZombie(t *testing.T) {
	resultFile := os.Getenv(zombieResultEnv)
	c, _ := openController(t, configure(t, zombieConfig(os.Getenv(zombieConnectEnv))), 1)
	term := zktest.Lead(t, c)
	apply(t, c.client.Data, client.Multi{c.layout.createEphemeral(zombieZnode, nil)})

	// The signal may take a moment to act. The test creates the file only while this process is paused.
	host.PauseSelf()
	testcluster.Eventually(t, func() error {
		_, err := os.Stat(resultFile)
		return err
	})

	_, err := term.Commit(t.Context(), batchOf(testcluster.Put("contested", "zombie")))
	zktest.Await(t, term.Done(), "the term to end")
	if !errors.Is(err, backend.ErrFenced) {
		t.Fatalf("the commit returned %v, want ErrFenced", err)
	}
	must(t, os.WriteFile(resultFile, []byte("fenced"), 0o600))
}

// KAFKA-6082
func TestPausedControllersCommitIsRefusedByTheStoreAfterAllItsSessionsExpired(t *testing.T) {
	if os.Getenv(zombieConnectEnv) != "" {
		runZombie(t)
		return
	}
	need.ZooKeeper(t)
	ctx := testcluster.Context(t)
	server := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: expiryTimeout}).Config.Members[0]
	connect := server.Addr(local.ClientPort) + "/paused"
	resultFile := filepath.Join(t.TempDir(), "result")

	zombie := zktest.Spawn(t, host.Spec{
		Args: []string{"-test.run=^" + t.Name() + "$"},
		Env:  append(os.Environ(), zombieConnectEnv+"="+connect, zombieResultEnv+"="+resultFile),
	})
	must(t, host.Await(ctx, zombie, host.Paused))

	// A successor takes over. It is not meant to expire, so it asks for the longest session that the server grants.
	config := zombieConfig(connect)
	config.FailureTimeout = client.DataTimeout(expiryTimeout)
	s := configure(t, config)
	successor, _ := openController(t, s, 2)
	zktest.Commit(t, zktest.Lead(t, successor), testcluster.Put("contested", "successor"))
	awaitDeletion(t, successor.client.Data, zombieZnode)

	// The zombie wakes, and commits.
	must(t, os.WriteFile(resultFile, nil, 0o600))
	testcluster.Signal(t, zombie, syscall.SIGCONT)
	must(t, host.Await(ctx, zombie, host.Gone))

	result, err := os.ReadFile(resultFile)
	must(t, err)
	if string(result) != "fenced" {
		t.Fatal("the store did not refuse the commit")
	}
	must(t, zktest.Stored(t, s).Diff(testcluster.Data{"contested": []byte("successor")}))
}

func awaitDeletion(t *testing.T, from client.Source, path string) {
	ctx := testcluster.Context(t)
	for {
		n := read(t, from, path, client.WatchData)
		if !n.Found {
			return
		}
		n.AwaitChange(ctx)
		must(t, ctx.Err())
	}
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

	// The old controller learns of its successor, and that gives its term nothing.
	zktest.Await(t, old.Done(), "the old term to end")
	for seen, err := range old.Node.Observe(ctx) {
		must(t, err)
		if seen.Epoch >= successor.Epoch() {
			break
		}
	}
	if old.Epoch() != epoch {
		t.Fatalf("having seen its successor, the term of epoch %d has epoch %d", epoch, old.Epoch())
	}
	if err := old.Confirm(ctx); err == nil {
		t.Fatal("having seen its successor, the old term is confirmed")
	}

	// An election gives it an epoch of its own.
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
	controller := testcluster.Elect(t, c.Controllers[0])
	node := controller.Node
	member := backend.Member{ID: 7, Incarnation: 1}
	session, err := node.Join(ctx, member)
	must(t, err)

	// Nobody reads the members' events, and an observer blocks on the first controller that it sees.
	controller.Members(nil)
	observerBlocked := make(chan struct{})
	blocked.Go(func() {
		for _, err := range node.Observe(ctx) {
			if err == nil {
				close(observerBlocked)
				<-ctx.Done()
			}
		}
	})
	zktest.Await(t, observerBlocked, "the observer to block")

	// The node is cut off, which blocks a commit too. Its term ends all the same, and its member expires.
	node.Link.Cut()
	blocked.Go(func() { _, _ = controller.Commit(ctx, batchOf(testcluster.Put("stuck", ""))) })
	zktest.Await(t, controller.Done(), "the term to end beside a blocked commit")
	successor := testcluster.Elect(t, c.Controllers[1])
	for e := range successor.Members([]backend.Member{member}) {
		if !e.Alive {
			break
		}
	}

	node.Link.Heal()
	zktest.Await(t, session.Done(), "the member to learn of its expiry")
	_, err = node.Join(ctx, member)
	must(t, err)
}
