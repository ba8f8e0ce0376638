package raft

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
)

// childFlag makes the test binary a controller, for faults that strike a whole process.
const childFlag = "-raft.child"

type childSpec struct {
	Role        string
	ClusterID   string
	Timeout     time.Duration
	Controllers []backend.Peer
	ID          int32
	Dir         string
}

// startChild runs node n in a process of its own. It returns that, and a way to await a line of its output.
func startChild(t *testing.T, c *testcluster.Cluster, n *testcluster.Node, role string) (host.Process, func(prefix string) string) {
	must(t, os.MkdirAll(n.Dir, 0o700))
	spec, err := json.Marshal(childSpec{role, c.Config.ClusterID, c.Timeout(), c.Config.Controllers, n.ID, n.Dir})
	must(t, err)
	group := new(host.Loopback)
	t.Cleanup(func() { must(t, group.Close()) })
	log := filepath.Join(t.TempDir(), "child.log")
	child, err := group.Start(host.Spec{Args: []string{childFlag, string(spec)}, Log: log})
	must(t, err)
	return child, func(prefix string) (rest string) {
		t.Helper()
		testcluster.Eventually(t, func() error {
			text, _ := os.ReadFile(log)
			_, after, _ := strings.Cut(string(text), prefix)
			var whole bool
			if rest, _, whole = strings.Cut(after, "\n"); !whole {
				return fmt.Errorf("the child has not said %q, only:\n%s", prefix, text)
			}
			return nil
		})
		return rest
	}
}

func runChild(arg string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*testcluster.Timeout)
	defer cancel()
	var spec childSpec
	if err := json.Unmarshal([]byte(arg), &spec); err != nil {
		return err
	}
	store, err := Driver().Configure(backend.Config{ClusterID: spec.ClusterID, FailureTimeout: spec.Timeout, Controllers: spec.Controllers})
	if err != nil {
		return err
	}
	c, err := store.Open(ctx, backend.Node{ID: spec.ID, Dir: spec.Dir, State: testcluster.NewState()})
	if err != nil {
		return err
	}
	defer c.Close()
	term, err := c.Campaign(ctx)
	if err != nil {
		return err
	}
	if err := term.Load(ctx); err != nil {
		return err
	}
	if spec.Role == "zombie" {
		return playZombie(ctx, term)
	}
	return fillDisk(ctx, c, term)
}

func playZombie(ctx context.Context, term backend.Term) error {
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, syscall.SIGCONT)
	fmt.Println("leading", term.Epoch())
	<-resumed
	_, err := term.Commit(ctx, testcluster.NewBatch(testcluster.Fill("zombie", 1, 10)))
	fmt.Println("fenced:", errors.Is(err, backend.ErrFenced), err)
	return nil
}

func fillDisk(ctx context.Context, c backend.Coordinator, term backend.Term) error {
	const limit = 2 << 20
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
		return err
	}
	for i := range 1000 {
		if _, err := term.Commit(ctx, testcluster.NewBatch(testcluster.Fill(fmt.Sprint("key", i), 1, 16<<10))); err != nil {
			fmt.Println("acknowledged:", i)
			fmt.Println("commit:", err)
			<-term.Done()
			_, err = c.Campaign(ctx)
			fmt.Println("campaign:", errors.Is(err, backend.ErrUnusable), err)
			return nil
		}
	}
	return errors.New("the disk never filled")
}

func TestFullDiskFailsTheWriteAndLosesNothingAcknowledged(t *testing.T) {
	c := testcluster.Start(t, Driver(), testcluster.Config{Quorum: 1, Direct: true})
	n := c.Controllers[0]
	child, await := startChild(t, c, n, "full")
	var acknowledged int
	_, err := fmt.Sscan(await("acknowledged:"), &acknowledged)
	must(t, err)
	wantError(t, errors.New(await("commit:")), nil, "cannot write the raft log", "file too large")
	wantError(t, errors.New(await("campaign:")), nil, "true cannot write the raft log")
	must(t, host.Await(testcluster.Context(t), child, host.Gone))

	testcluster.Open(t, n)
	l := testcluster.Elect(t, n)
	if got := len(n.State.Data()); acknowledged == 0 || got != acknowledged {
		t.Fatalf("%d commits were acknowledged, and %d are there", acknowledged, got)
	}
	commit(t, l, testcluster.Data{}, testcluster.Fill("after", 1, 10))
}

func TestPausedLeaderLosesNoBrokerAndItsWriteIsFenced(t *testing.T) {
	c := testcluster.Start(t, Driver(), testcluster.Config{Direct: true, FailureTimeout: 3 * time.Second})
	rest := c.Controllers[1:]
	testcluster.Open(t, rest...)
	child, await := startChild(t, c, c.Controllers[0], "zombie")
	await("leading")
	broker, member := c.Broker(t, 10), backend.Member{ID: 10, Incarnation: 1}
	for _, err := range broker.Observe(testcluster.Context(t)) {
		must(t, err)
		break
	}
	testcluster.Signal(t, child, syscall.SIGSTOP)
	must(t, host.Await(testcluster.Context(t), child, host.Paused))
	_, err := broker.Join(testcluster.Context(t), member) // its heartbeat hangs
	must(t, err)

	l, want := testcluster.Elect(t, rest...), testcluster.Data{}
	if e := receive(t, l.Members([]backend.Member{member}), "the member"); !e.Alive {
		t.Fatal("the broker was lost with the paused leader")
	}
	commit(t, l, want, testcluster.Fill("successor", 1, 10))
	testcluster.Signal(t, child, syscall.SIGCONT)
	if verdict := await("fenced: "); !strings.HasPrefix(verdict, "true") {
		t.Fatalf("the zombie's commit: %s", verdict)
	}
	commit(t, l, want, testcluster.Fill("later", 1, 10))
	awaitData(t, want, rest...)
}
