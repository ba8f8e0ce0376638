package nats

// Each test here is one way in which a plainer use of JetStream would be unsafe, or would fail.

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/kvcluster"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/kv"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func put(key, value string) []backend.Entry { return []backend.Entry{testcluster.Put(key, value)} }

// fence writes a key, and returns the condition that it stays so.
func fence(tb testing.TB, c kv.Conn) []kv.Condition {
	tb.Helper()
	versions, err := c.Apply(testcluster.Context(tb), nil, put("f", "1"))
	must(tb, err)
	return []kv.Condition{{Key: "f", Version: versions[0]}}
}

func wantMissing(t *testing.T, c kv.Conn, key string) {
	t.Helper()
	if item, err := c.Get(testcluster.Context(t), key); err != nil || item.Value != nil {
		t.Errorf("%s reads as %v, %v", key, item, err)
	}
}

func TestFencingOnThreeMembers(t *testing.T) {
	t.Parallel()
	cluster := kvcluster.Start(t, spec(), testcluster.Config{Quorum: 3})
	for name, test := range map[string]func(*testing.T, *kvcluster.Cluster){
		"WritesThatShareAFenceWaitForEachOther":    writesThatShareAFence,
		"BatchStagedBeforeATakeoverIsRefusedWhole": stagedBatchIsRefused,
		"NoWriteOfAPipelineLandsAfterATakeover":    pipelineIsRefused,
		"DeletionIsFencedAndExpiresInWholeSeconds": deletionIsFenced,
		"ALeaderThatHasBeenReplacedIsNotBelieved":  replacedLeaderIsNotBelieved,
		"ALeaderThatHasBeenReplacedEndsNoScan":     replacedLeaderEndsNoScan,
		"AScanPromptsNoHint":                       scanPromptsNoHint,
	} {
		t.Run(name, func(t *testing.T) { test(t, cluster) })
	}
}

func writesThatShareAFence(t *testing.T, cluster *kvcluster.Cluster) {
	c := cluster.Connect(t, 0)
	ctx := testcluster.Context(t)
	when := fence(t, c)
	var writers errgroup.Group
	for i := range 32 {
		writers.Go(func() error {
			_, err := c.Apply(ctx, when, put(fmt.Sprint("shared/", i), "1"))
			return err
		})
	}
	must(t, writers.Wait())
}

func stagedBatchIsRefused(t *testing.T, cluster *kvcluster.Cluster) {
	c := cluster.Connect(t, 0).(*conn)
	ctx := testcluster.Context(t)
	messages := c.messages(fence(t, c), testcluster.Fill("staged", 2, 8))
	markAsBatch(messages)
	_, err := c.client.RequestMsgWithContext(ctx, messages[0])
	must(t, err)

	fence(t, c)
	_, err = c.commit(ctx, messages[1])
	if !errors.Is(translate(err), kv.ErrConflict) {
		t.Errorf("the batch's commit returned %v", err)
	}
	wantMissing(t, c, "staged-0")
	wantMissing(t, c, "staged-1")
}

// With a condition on the stream's last sequence, the takeover would take the first write's number,
// and the second write would land.
func pipelineIsRefused(t *testing.T, cluster *kvcluster.Cluster) {
	c := cluster.Connect(t, 0)
	when := fence(t, c)
	fence(t, cluster.Connect(t, 1))
	for _, key := range []string{"first", "second"} {
		if _, err := c.Apply(testcluster.Context(t), when, put(key, "1")); !errors.Is(err, kv.ErrConflict) {
			t.Errorf("the %s write returned %v", key, err)
		}
		wantMissing(t, c, key)
	}
}

func deletionIsFenced(t *testing.T, cluster *kvcluster.Cluster) {
	c := cluster.Connect(t, 0).(*conn)
	ctx := testcluster.Context(t)
	outdated := fence(t, c)
	current := fence(t, c)
	deletion := []backend.Entry{testcluster.Delete("f")}
	if _, err := c.Apply(ctx, outdated, deletion); !errors.Is(err, kv.ErrConflict) {
		t.Errorf("a fenced deletion returned %v", err)
	}
	_, err := c.Apply(ctx, current, deletion)
	must(t, err)
	wantMissing(t, c, "f")

	stream, err := c.js.Stream(ctx, c.stream)
	must(t, err)
	deleted, err := stream.GetLastMsgForSubject(ctx, c.subject("f"))
	for err != nil || deleted.Header.Get(deletedHeader) == "" { // This direct get may come from a follower.
		must(t, ctx.Err())
		deleted, err = stream.GetLastMsgForSubject(ctx, c.subject("f"))
	}
	life, err := time.ParseDuration(deleted.Header.Get(server.JSMessageTTL))
	if err != nil || life < time.Second || life%time.Second != 0 {
		t.Errorf("the tombstone lasts %v, %v", life, err)
	}
}

// A subscriber on the client's own server stands for a leader that hangs, and so answers sooner than the real one.
func replacedLeaderIsNotBelieved(t *testing.T, cluster *kvcluster.Cluster) {
	c := cluster.Connect(t, 0).(*conn)
	ctx := testcluster.Context(t)
	when := fence(t, c)

	hanging := cluster.Connect(t, 0).(*conn)
	for subject, answer := range map[string]string{
		fmt.Sprintf(server.JSApiMsgGetT, c.stream): `{"message": {"seq": 1, "data": "b2xk"}}`,
		c.subject("contested"):                     `{"error": {"code": 400, "err_code": 10071}}`,
	} {
		_, err := hanging.client.Subscribe(subject, func(m *nats.Msg) { _ = m.Respond([]byte(answer)) })
		must(t, err)
	}
	must(t, hanging.client.Flush())

	for i := range 50 {
		value := fmt.Sprint(i)
		_, err := c.Apply(ctx, when, put("contested", value))
		must(t, err)
		if item, err := c.Get(ctx, "contested"); err != nil || string(item.Value) != value {
			t.Fatalf("after a write of %s the key reads as %q, %v", value, item.Value, err)
		}
	}
}

// Here the leader that hangs is a replica too, and its first page says that the range is empty.
func replacedLeaderEndsNoScan(t *testing.T, cluster *kvcluster.Cluster) {
	c := cluster.Connect(t, 0).(*conn)
	ctx := testcluster.Context(t)
	when := fence(t, c)

	hanging := cluster.Connect(t, 0).(*conn)
	_, err := hanging.client.Subscribe(fmt.Sprintf(server.JSApiMsgGetT, c.stream), func(m *nats.Msg) {
		_ = m.Respond([]byte(`{"error": {"code": 404, "err_code": 10037}}`))
	})
	must(t, err)
	var isFirstPage atomic.Bool
	_, err = hanging.client.Subscribe(fmt.Sprintf(server.JSDirectMsgGetT, c.stream), func(m *nats.Msg) {
		if isFirstPage.Swap(false) {
			_ = m.RespondMsg(&nats.Msg{Header: nats.Header{"Status": {"404"}}})
		}
	})
	must(t, err)
	must(t, hanging.client.Flush())

	for written := 1; written <= 50; written++ {
		_, err := c.Apply(ctx, when, put(fmt.Sprint("scanned/", written), "1"))
		must(t, err)
		isFirstPage.Store(true)
		found := 0
		for _, err := range c.Scan(ctx, kv.Range{Prefix: "scanned/"}) {
			must(t, err)
			found++
		}
		if found != written {
			t.Fatalf("a scan found %d of %d keys", found, written)
		}
	}
}

func scanPromptsNoHint(t *testing.T, cluster *kvcluster.Cluster) {
	c := cluster.Connect(t, 0).(*conn)
	ctx := testcluster.Context(t)
	fence(t, c)
	hints, err := c.Watch(ctx)
	must(t, err)
	for item, err := range c.Scan(ctx, kv.Range{Prefix: kv.Watched + "quiet/"}) {
		t.Fatalf("an empty range yields %v, %v", item, err)
	}

	const changed = kv.Watched + "quiet/key"
	_, err = c.Apply(ctx, nil, put(changed, "1"))
	must(t, err)
	for key, err := range hints {
		must(t, err)
		if strings.HasSuffix(key, markName) {
			t.Error("the scan's own mark was reported as a change")
		}
		if key == changed {
			return
		}
	}
}

func TestTheLeaderIsTheStreamsAndNotTheMetaGroups(t *testing.T) {
	t.Parallel()
	cluster := kvcluster.Start(t, spec(), testcluster.Config{Quorum: 3})
	c := cluster.Connect(t, 0).(*conn)
	ctx := testcluster.Context(t)
	before, err := cluster.Store.Leader(ctx)
	must(t, err)
	// Only the stream's group elects another.
	_, err = c.client.RequestWithContext(ctx, fmt.Sprintf(server.JSApiStreamLeaderStepDownT, c.stream), nil)
	must(t, err)

	testcluster.Eventually(t, func() error {
		after, err := cluster.Store.Leader(ctx)
		if err == nil && after == before {
			return fmt.Errorf("member %d still counts as the leader", after)
		}
		return err
	})
}

// The other servers go on giving the paused replica its share of the direct gets.
func TestAReplicaThatIsOutOfReachFailsNoRead(t *testing.T) {
	t.Parallel()
	cluster := kvcluster.Start(t, spec(), testcluster.Config{Quorum: 3})
	ctx := testcluster.Context(t)
	leader, err := cluster.Store.Leader(ctx)
	must(t, err)
	c := cluster.Connect(t, leader).(*conn)
	fence(t, c)

	// A replica begins to take direct gets some seconds after it has joined.
	replica := cluster.Member((leader + 1) % cluster.Members())
	defer testcluster.Signal(t, replica, syscall.SIGCONT)
	testcluster.Eventually(t, func() error {
		testcluster.Signal(t, replica, syscall.SIGSTOP)
		for range 20 {
			_, err := c.client.Request(fmt.Sprintf(server.JSDirectMsgGetT, c.stream), []byte(`{"seq":1}`), time.Second)
			if errors.Is(err, nats.ErrTimeout) {
				return nil
			}
		}
		testcluster.Signal(t, replica, syscall.SIGCONT)
		return errors.New("every direct get is answered without the replica")
	})

	for range 50 {
		wantMissing(t, c, "never-written")
	}
}

func TestALocalMemberSyncsEveryWriteAndReportsItsSlowElection(t *testing.T) {
	options, err := memberOptions(kv.Member{All: []backend.StoreMember{{Ports: []int{1, 2}}}})
	if err != nil || !options.SyncAlways {
		t.Errorf("SyncAlways is not set: %v", err)
	}
	store, err := Driver().Configure(backend.Config{FailureTimeout: time.Second})
	must(t, err)
	if caveats := store.Report().Caveats; len(caveats) == 0 || caveats[0].Scenario != "store-failover" {
		t.Errorf("the caveats are %v", caveats)
	}
}
