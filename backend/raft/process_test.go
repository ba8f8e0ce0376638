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

// childFlag makes the test binary a controller, for faults that affect a whole process.
const childFlag = "-raft.child"

// A childRole is what the child does once it is the controller.
type childRole string

const (
	roleZombie   childRole = "zombie"    // commits once it has been paused and resumed
	roleFullDisk childRole = "full-disk" // commits until its disk is full
)

type childSpec struct {
	Role        childRole
	ClusterID   string
	Timeout     time.Duration
	Controllers []backend.Peer
	ID          int32
	Dir         string
}

// A child is a controller in a process of its own.
type child struct {
	process host.Process
	logPath string
}

func startChild(t *testing.T, c *testcluster.Cluster, n *testcluster.Node, role childRole) child {
	must(t, os.MkdirAll(n.Dir, 0o700))
	spec, err := json.Marshal(childSpec{
		Role:        role,
		ClusterID:   c.Config.ClusterID,
		Timeout:     c.Timeout(),
		Controllers: c.Config.Controllers,
		ID:          n.ID,
		Dir:         n.Dir,
	})
	must(t, err)

	group := new(host.Loopback)
	t.Cleanup(func() { must(t, group.Close()) })
	logPath := filepath.Join(t.TempDir(), "child.log")
	process, err := group.Start(host.Spec{Args: []string{childFlag, string(spec)}, Log: logPath})
	must(t, err)
	return child{process: process, logPath: logPath}
}

// awaitLine waits until the child has printed a line with the prefix, and returns the rest of that line.
func (c child) awaitLine(t *testing.T, prefix string) string {
	t.Helper()
	var rest string
	testcluster.Eventually(t, func() error {
		text, _ := os.ReadFile(c.logPath)
		_, after, _ := strings.Cut(string(text), prefix)
		line, _, complete := strings.Cut(after, "\n")
		if !complete {
			return fmt.Errorf("the child has not said %q, only:\n%s", prefix, text)
		}
		rest = line
		return nil
	})
	return rest
}

func runChild(arg string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*testcluster.Timeout)
	defer cancel()
	var spec childSpec
	if err := json.Unmarshal([]byte(arg), &spec); err != nil {
		return err
	}
	config := backend.Config{ClusterID: spec.ClusterID, FailureTimeout: spec.Timeout, Controllers: spec.Controllers}
	store, err := Driver().Configure(config)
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
	if spec.Role == roleZombie {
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

// fillDisk makes a limit on the size of files stand in for a full disk.
func fillDisk(ctx context.Context, c backend.Coordinator, term backend.Term) error {
	const limit = 2 << 20
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
		return err
	}
	for i := range 1000 {
		batch := testcluster.NewBatch(testcluster.Fill(fmt.Sprint("key", i), 1, 16<<10))
		if _, err := term.Commit(ctx, batch); err != nil {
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
	child := startChild(t, c, n, roleFullDisk)
	var acknowledged int
	_, err := fmt.Sscan(child.awaitLine(t, "acknowledged:"), &acknowledged)
	must(t, err)
	wantError(t, errors.New(child.awaitLine(t, "commit:")), nil, "cannot write the raft log", "file too large")
	wantError(t, errors.New(child.awaitLine(t, "campaign:")), nil, "true cannot write the raft log")
	must(t, host.Await(testcluster.Context(t), child.process, host.Gone))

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
	zombie := startChild(t, c, c.Controllers[0], roleZombie)
	zombie.awaitLine(t, "leading")
	broker := c.Broker(t, 10)
	testcluster.AwaitController(t, broker)

	testcluster.Signal(t, zombie.process, syscall.SIGSTOP)
	must(t, host.Await(testcluster.Context(t), zombie.process, host.Paused))
	// The heartbeat for this member goes to the paused leader, and hangs there.
	member := backend.Member{ID: 10, Incarnation: 1}
	_, err := broker.Join(testcluster.Context(t), member)
	must(t, err)

	l := testcluster.Elect(t, rest...)
	want := testcluster.Data{}
	if e := receive(t, l.Members([]backend.Member{member}), "the member"); !e.Alive {
		t.Fatal("the broker was lost with the paused leader")
	}
	commit(t, l, want, testcluster.Fill("successor", 1, 10))

	testcluster.Signal(t, zombie.process, syscall.SIGCONT)
	if verdict := zombie.awaitLine(t, "fenced: "); !strings.HasPrefix(verdict, "true") {
		t.Fatalf("the zombie's commit: %s", verdict)
	}
	commit(t, l, want, testcluster.Fill("later", 1, 10))
	awaitData(t, want, rest...)
}
