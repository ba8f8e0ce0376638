package replica_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/disk"
	"github.com/kctl/kctl/internal/kraft/replica"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/wait"
)

const (
	ourID        = 3
	segmentBytes = 1 << 20
)

var voters = []int32{1, 2, ourID}

func TestOurVoterIsOneOfKafkasQuorum(t *testing.T) {
	need.Slow(t)
	need.Kafka(t)
	q := newMixedQuorum(t)
	q.startOurs()
	defer q.stopOurs()

	t.Log("with one of Kafka's running, only our vote can elect it, and only our fetch can commit")
	q.must(q.fleet.Launch("1"))
	q.await("a first commit", func(s kraft.Status) bool {
		return s.Leader == 1 && s.VotedFor == 1 && s.HighWatermark > 0
	})
	q.must(q.fleet.Launch("2"))
	q.must(q.kafka.AwaitReady(kctltest.Context(t)))
	q.awaitRegistered("1")
	q.awaitRegistered("2")

	t.Log("Kafka's elect ours, and follow it")
	ourEnd := q.electOurs()

	t.Log("ours writes a record that nobody fetches, and cuts it off under the next leader")
	q.stopOurs()
	lost := q.writeUnreplicated(ourEnd)
	q.startOurs()
	status := q.await("a later leader's commits", func(s kraft.Status) bool {
		return s.Epoch > ourEnd.Epoch && s.HighWatermark > lost.Offset
	})
	kept, err := q.ours.Disk.Read(lost.Offset, lost.Offset+1, 0)
	if err != nil || kept[0].Epoch == lost.Epoch {
		t.Fatalf("offset %d holds %+v (%v)", lost.Offset, kept, err)
	}

	t.Log("with Kafka's follower killed, its leader commits by our acknowledgement alone")
	follower := 3 - status.Leader // Kafka's controllers are 1 and 2.
	q.must(q.fleet.End(t.Context(), syscall.SIGKILL, harness.Name(follower)))
	before, _ := q.ours.Status.Get()
	q.await("commits without the other", func(s kraft.Status) bool { return s.HighWatermark > before.End.Offset+1 })
	q.awaitListedWithoutLag(status.Leader)

	t.Log("Kafka's tool reads our files")
	q.stopOurs()
	q.checkDump()
}

// A mixedQuorum is two of Kafka's controllers, and our voter in the place of the third.
type mixedQuorum struct {
	t     *testing.T
	fleet *harness.Fleet
	kafka *launch.Cluster

	dir     string // our voter's
	ours    *replica.Replica
	cancel  context.CancelFunc // nil while our voter is stopped
	stopped chan error
}

// newMixedQuorum formats the three voters' directories, and starts nothing.
func newMixedQuorum(t *testing.T) *mixedQuorum {
	q := &mixedQuorum{
		t:       t,
		fleet:   harness.NewFleet(t.TempDir(), &host.Loopback{}),
		dir:     filepath.Join(t.TempDir(), wire.MetadataTopic+"-0"),
		stopped: make(chan error),
	}
	t.Cleanup(func() { _ = q.fleet.Host.Close() })

	// With this fetch timeout, no stall of the machine makes Kafka's controllers start an election.
	// They still write a record every half second.
	cfg := launch.Config{Heap: "128m", Properties: map[string]string{"controller.quorum.fetch.timeout.ms": "60000"}}
	for _, id := range voters {
		cfg.Nodes = append(cfg.Nodes, launch.NodeConfig{ID: id, Roles: []spec.Role{spec.RoleController}})
	}
	kafka, err := launch.Prepare(t.Context(), q.fleet, cfg)
	q.must(err)
	q.kafka = kafka
	q.must(disk.Format(q.dir, voters))
	return q
}

func (q *mixedQuorum) must(err error) {
	q.t.Helper()
	if err != nil {
		q.t.Fatal(q.fleet.Explain(err))
	}
}

// startOurs gives our voter timeouts that never run out, so that it starts an election only when it is told to.
func (q *mixedQuorum) startOurs() {
	addrs := q.kafka.Addrs("CONTROLLER")
	listener, err := net.Listen("tcp", addrs[ourID])
	q.must(err)
	q.ours, err = replica.Open(replica.Options{
		Config: kraft.Config{
			ID:              ourID,
			Voters:          voters,
			FetchTimeout:    time.Hour,
			ElectionTimeout: time.Hour,
			FetchWait:       500 * time.Millisecond,
			RetryBackoff:    20 * time.Millisecond,
		},
		ClusterID:      q.kafka.ID,
		Dir:            q.dir,
		SegmentBytes:   segmentBytes,
		FetchBytes:     1 << 20,
		RequestTimeout: 10 * time.Second,
		Listener:       listener,
		Dial: func(ctx context.Context, id int32) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", addrs[id])
		},
		Log: slog.New(slog.NewTextHandler(q.t.Output(), nil)),
	})
	q.must(err)

	ctx, cancel := context.WithCancel(q.t.Context())
	q.cancel = cancel
	go func() { q.stopped <- q.ours.Run(ctx) }()
}

func (q *mixedQuorum) stopOurs() {
	if q.cancel == nil {
		return
	}
	q.cancel()
	q.cancel = nil
	if err := <-q.stopped; !errors.Is(err, context.Canceled) {
		q.t.Error(err)
	}
	if err := q.ours.Disk.Close(); err != nil {
		q.t.Error(err)
	}
}

// await waits for our voter's status to pass a test.
func (q *mixedQuorum) await(what string, ok func(kraft.Status) bool) kraft.Status {
	q.t.Helper()
	s, err := q.ours.Status.Await(kctltest.Context(q.t), ok)
	if err != nil {
		q.must(fmt.Errorf("waiting for %s, at %+v: %w", what, s, err))
	}
	return s
}

func (q *mixedQuorum) eventually(interval time.Duration, check func() error) {
	q.t.Helper()
	q.must(wait.Until(kctltest.Context(q.t), interval, check))
}

func (q *mixedQuorum) runTool(class string, args ...string) string {
	out, err := q.kafka.Tool(q.t.Context(), "org.apache.kafka.tools."+class, args...)
	q.must(err)
	return out
}

// awaitRegistered must come before our voter leads. Our voter takes no registration, and a controller that has sent
// it one keeps trying there, and so stays unknown to Kafka's tools.
func (q *mixedQuorum) awaitRegistered(name string) {
	q.eventually(50*time.Millisecond, func() error {
		log, err := os.ReadFile(q.fleet.Dir.Log(name))
		if err != nil {
			return err
		}
		if !strings.Contains(string(log), "Our registration has been persisted") {
			return fmt.Errorf("controller %s has not registered", name)
		}
		return nil
	})
}

// electOurs has our voter start elections until it wins, which it cannot while a new record is on its way.
// It returns the end of the log once every voter knows that to be committed.
func (q *mixedQuorum) electOurs() kraft.Point {
	var end kraft.Point
	q.eventually(200*time.Millisecond, func() error {
		var progress []kraft.Progress
		q.must(q.ours.Do(q.t.Context(), func(n *kraft.Node) {
			s := n.Status()
			caughtUp := s.HighWatermark == s.End.Offset && s.End.Epoch == s.Epoch
			if s.Role == kraft.Follower && caughtUp {
				n.StartElection()
			}
			end = n.Status().End
			progress = n.Progress()
		}))

		if progress == nil {
			return errors.New("it does not lead")
		}
		for _, p := range progress {
			if p.HighWatermark != end.Offset {
				return fmt.Errorf("voter %d has the high watermark %d, not %d", p.ID, p.HighWatermark, end.Offset)
			}
		}
		return nil
	})
	return end
}

// writeUnreplicated appends a record to the log of our voter, which must be stopped.
func (q *mixedQuorum) writeUnreplicated(end kraft.Point) kraft.Batch {
	d, _, err := disk.Open(q.dir, voters, segmentBytes)
	q.must(err)
	b := wire.NewBatch(nil, []byte("nobody else has this"))
	b.Epoch = end.Epoch
	b.Offset = end.Offset
	q.must(d.Append([]kraft.Batch{b}))
	q.must(d.Close())
	return b
}

// awaitListedWithoutLag asks again and again, since the tool may look between a write and our fetch of it.
func (q *mixedQuorum) awaitListedWithoutLag(leader int32) {
	// The columns are the node's id, its directory id, its end offset and its lag.
	followerWithoutLag := regexp.MustCompile(`(?m)^3\s+\S+\s+[1-9]\d*\s+0\s.*Follower`)
	addr := q.kafka.Addrs("CONTROLLER")[leader]
	q.eventually(0, func() error {
		out := q.runTool("MetadataQuorumCommand", "--bootstrap-controller", addr, "describe", "--replication")
		if !followerWithoutLag.MatchString(out) {
			return errors.New(out)
		}
		return nil
	})
}

// checkDump has Kafka read a snapshot of ours, and a segment with both its own batches and ours.
func (q *mixedQuorum) checkDump() {
	status, _ := q.ours.Status.Get()
	q.writeUnreplicated(status.End)
	segment := filepath.Join(q.dir, "00000000000000000000.log")

	state := []kraft.Batch{wire.NewBatch([]byte{1}, []byte("state"))}
	q.must(q.ours.Disk.WriteSnapshot(status.End, slices.Values(state)))
	unfinished, _ := filepath.Glob(filepath.Join(q.dir, "*.part"))
	snapshot := strings.TrimSuffix(unfinished[0], ".part")
	q.must(os.Rename(unfinished[0], snapshot))

	out := q.runTool("DumpLogSegments", "--print-data-log", "--files", segment+","+snapshot)
	if strings.Contains(out, "isvalid: false") || strings.Contains(out, "invalid bytes") {
		q.t.Fatalf("want every batch valid:\n%s", out)
	}
	for _, want := range []string{
		"isvalid: true",
		`LeaderChange: {"version":0,"leaderId":3`,
		"payload: nobody else has this",
		"SnapshotHeader",
		"payload: state",
		"SnapshotFooter",
	} {
		if !strings.Contains(out, want) {
			q.t.Fatalf("want %q:\n%s", want, out)
		}
	}
}
