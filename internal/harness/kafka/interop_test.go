package kafka_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/backend/zk"
	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka"
	"github.com/kctl/kctl/internal/harness/kafka/kafkazk"
	"github.com/kctl/kctl/internal/harness/kafka/znode"
	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/wait"
)

func TestMain(m *testing.M) { kctltest.Main(m, raft.Driver(), zk.Driver()) }

const (
	victim = 2
	// The even topics have 100 partitions each, spread evenly over 5 brokers with 3 replicas.
	evenTopics = 10
	// held and led count the victim's partitions in them.
	held = evenTopics * 60
	led  = evenTopics * 20
)

// shape has the even topics, and one whose only replica is on the victim.
func shape(t *testing.T) harness.Shape {
	brokers := []topology.Broker{{ID: 1}, {ID: 2}, {ID: 3}, {ID: 4}, {ID: 9001, Rack: "r"}}
	lonely := topology.Topic{Name: "lonely"}
	lonely.Assignment.Append(victim)
	topo := &topology.Topology{Brokers: brokers, Topics: []topology.Topic{lonely}}
	for i := range evenTopics {
		topic := topology.Topic{Name: fmt.Sprintf("t%05d", i)}
		for p := range 100 {
			topic.Assignment.Append(brokers[p%5].ID, brokers[(p+1)%5].ID, brokers[(p+2)%5].ID)
		}
		topo.Topics = append(topo.Topics, topic)
	}

	cfg, err := config.Load(config.Input{Drivers: []backend.Driver{raft.Driver(), zk.Driver()}})
	must(t, err)
	cfg.FailureTimeout = 3 * time.Second
	return harness.Shape{
		Config:     cfg,
		Brokers:    brokers,
		Processes:  len(brokers),
		Victim:     victim,
		WaitLimit:  5 * time.Minute,
		Topology:   topo,
		Topics:     len(topo.Topics),
		Partitions: topo.Partitions(),
		Replicas:   3 * topo.Partitions(),
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, target harness.Target, shape harness.Shape) *harness.TestCluster {
	cluster, err := harness.Start(t.Context(), target, shape, t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Close()) })
	return cluster
}

func TestKRaftIsTimedAndVerifiedInEveryScenario(t *testing.T) {
	need.Slow(t)
	need.Kafka(t)
	s := shape(t)
	long := topology.Topic{Name: "long"}
	// That is more than one request can create.
	for range 5001 {
		long.Assignment.Append(1)
	}
	s.Topology.Topics = append(s.Topology.Topics, long)
	s.Topics++
	s.Partitions += long.Assignment.Len()

	playAll(t, kafka.Target{}, start(t, kafka.Target{}, s))
}

// playAll plays each scenario that real Kafka can on loopback, and checks that its figures are plausible.
func playAll(t *testing.T, target harness.Target, cluster *harness.TestCluster) {
	needs, err := target.Plan(cluster.Shape)
	must(t, err)
	withOneReplica := cluster.Shape.Partitions - 100*evenTopics

	shutdown := play(t, cluster, "shutdown", needs)
	wantPartitions(t, shutdown, 1, 1)

	failover := play(t, cluster, "failover", needs)
	wantPartitions(t, failover, 0, 0)

	crash := play(t, cluster, "crash", needs)
	wantPartitions(t, crash, led+1, 1)
	detection := measure.TimelineOf(crash).Duration(measure.Detect)
	if got := measure.LeaderlessOf(crash); got.PartitionSeconds < led*detection.Seconds() {
		t.Errorf("a crash that took %v to detect left %+v", detection, got)
	}

	rolling := play(t, cluster, "rolling", needs)
	wantPartitions(t, rolling, withOneReplica, 0)
	if got := measure.RestartsOf(rolling); got.Leaving <= 0 || got.Rejoining <= 0 {
		t.Errorf("a rolling restart took %+v", got)
	}

	live, err := cluster.Subject.(harness.Weigher).LiveHeap(t.Context())
	must(t, err)
	if live < 1<<20 || live > 200<<20 {
		t.Errorf("a live heap of %d bytes", live)
	}
}

// play returns an undisturbed trial of a built-in scenario, having checked what holds for all of them.
func play(t *testing.T, cluster *harness.TestCluster, name string, needs harness.Needs) *record.Record {
	t.Helper()
	sc, err := scenario.Find(name)
	must(t, err)
	r := kctltest.UndisturbedTrial(t, cluster, sc)

	timeline := measure.TimelineOf(r)
	traffic := measure.TrafficOf(r)
	controllerPeak := r.Usage[spec.RoleController].PeakRSS
	brokerPeak := r.Usage[spec.RoleBroker].PeakRSS
	written := timeline.Duration(measure.Commit) + timeline.Duration(measure.Propagate)
	if written <= 0 || controllerPeak == 0 || brokerPeak == 0 || traffic.BrokerBytes == 0 {
		t.Errorf("%s: a figure is missing from %+v, %+v or %+v", name, timeline, traffic, r.Usage)
	}
	if 3*controllerPeak > needs.MemoryBytes {
		t.Errorf("%s: the controllers outgrew the estimate of %d bytes", name, needs.MemoryBytes)
	}

	isFailover := sc.Hits(scenario.Controller)
	if changedAll := traffic.PartitionsChanged >= held; changedAll == isFailover {
		t.Errorf("%s: %d partitions changed", name, traffic.PartitionsChanged)
	}
	before, _ := measure.Leaders(r)
	if newController := r.EpochAfter > before.Epoch; newController != isFailover {
		t.Errorf("%s: the epoch went from %d to %d", name, before.Epoch, r.EpochAfter)
	}
	if !sc.Announced() && timeline.Duration(measure.Detect) < cluster.Shape.Config.FailureTimeout/4 {
		t.Errorf("%s: a death was noticed long before the timeout", name)
	}
	return r
}

func wantPartitions(t *testing.T, r *record.Record, leaderless, offline int) {
	t.Helper()
	got := measure.LeaderlessOf(r).Partitions
	// Kafka's controller on ZooKeeper lets a broker go without waiting for the others, so one may be told late.
	merged := measure.TimelineOf(r).Merged
	mayBeLate := slices.Contains(merged, measure.Decide) && r.Steps[0].Do == scenario.Stop
	if got < leaderless || got > leaderless && !mayBeLate {
		t.Errorf("%d partitions were leaderless, want %d: %+v", got, leaderless, r.Leaderless())
	}

	impact := measure.ImpactOf(r, func(topology.Topic) int { return 1 })
	if impact.Offline != offline {
		t.Errorf("%d partitions are offline, want %d", impact.Offline, offline)
	}
}

func TestClassicDoesWhatKafkaDoesOnZooKeeper(t *testing.T) {
	need.Slow(t)
	need.Kafka(t)
	need.ZooKeeper(t)
	s := shape(t)
	classic, err := s.Config.Target("zk:classic")
	must(t, err)
	var ofKafka, ofKctl string
	t.Run("kafka:zk", func(t *testing.T) {
		cluster := start(t, kafkazk.Target{}, s)
		passOverSilentServer(t, cluster)
		playAll(t, kafkazk.Target{}, cluster)
		ofKafka = loseBrokers(t, cluster)
	})
	t.Run("zk:classic", func(t *testing.T) {
		ofKctl = loseBrokers(t, start(t, own.Target{Target: classic}, s))
	})
	if diff := cmp.Diff(ofKafka, ofKctl); diff != "" {
		t.Errorf("leaders and ISRs (-Kafka +kctl):\n%.3000s", diff)
	}
}

// loseBrokers shuts one broker down and then kills two. It returns the leaders and ISRs after each of those.
func loseBrokers(t *testing.T, cluster *harness.TestCluster) string {
	ctx := kctltest.Context(t)
	must(t, cluster.Subject.Settle(ctx))

	countShutdown(t, cluster)
	states := statesWithout(t, cluster, victim)
	for _, id := range []int32{3, 4} {
		must(t, cluster.Fleet.End(ctx, syscall.SIGKILL, harness.Name(id)))
		states += statesWithout(t, cluster, id)
	}
	return states
}

// statesWithout waits until the cluster has dealt with the loss of a broker, and lists each partition's state.
func statesWithout(t *testing.T, cluster *harness.TestCluster, lost int32) string {
	ctx := kctltest.Context(t)
	var audit *harness.Audit
	must(t, wait.Until(ctx, 100*time.Millisecond, func() error {
		var err error
		if audit, err = cluster.Subject.Audit(ctx); err != nil {
			return err
		}
		return audit.Check(cluster.Fleet.Live())
	}))

	var states strings.Builder
	for _, name := range slices.Sorted(maps.Keys(audit.Topics)) {
		for index, p := range audit.Topics[name] {
			isr := slices.Sorted(slices.Values(p.ISR))
			fmt.Fprintf(&states, "without %d, %s/%d: %d of %v\n", lost, name, index, p.Leader, isr)
		}
	}
	return states.String()
}

// countShutdown wants each of the victim's partitions read and written, and read again once its session has ended.
func countShutdown(t *testing.T, cluster *harness.TestCluster) {
	ctx := kctltest.Context(t)
	before := requests(t, cluster)
	must(t, cluster.Fleet.End(ctx, syscall.SIGTERM, harness.Name(victim)))
	must(t, wait.Until(ctx, 50*time.Millisecond, func() error {
		if reads := requests(t, cluster).reads - before.reads; reads < 2*held {
			return fmt.Errorf("only %d reads", reads)
		}
		return nil
	}))
	_, err := cluster.Subject.Probe(ctx) // so that the controller has finished
	must(t, err)
	after := requests(t, cluster)
	reads := after.reads - before.reads
	writes := after.writes - before.writes

	// Pings count as reads.
	if reads > 2*held+held/2 || writes < held || writes > held+held/10 {
		t.Errorf("got %d reads and %d writes, want a little over %d and %d", reads, writes, 2*held, held)
	}
}

// passOverSilentServer wants the harness to read from a server that answers, wherever it stands in the list.
func passOverSilentServer(t *testing.T, cluster *harness.TestCluster) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, silent.Close()) }()
	addrs := []string{silent.Addr().String(), servers(t, cluster)[0]}
	sessions, err := znode.OpenEach(addrs, time.Minute, cluster.Fleet.Dial)
	must(t, err)
	defer sessions.Close()
	if sessions.Fresh(kctltest.Context(t)) != sessions[1] {
		t.Error("the silent server was chosen")
	}
}

func number(t *testing.T, text []byte, name string) int {
	found := regexp.MustCompile(name + `\W(\d+)`).FindSubmatch(text)
	if found == nil {
		t.Fatalf("no %s in %s", name, text)
	}
	n, _ := strconv.Atoi(string(found[1]))
	return n
}

func servers(t *testing.T, cluster *harness.TestCluster) (addrs []string) {
	configs, err := filepath.Glob(filepath.Join(cluster.Fleet.Dir.Data(), "*", "zoo.cfg"))
	must(t, err)
	for _, path := range configs {
		settings, err := os.ReadFile(path)
		must(t, err)
		addrs = append(addrs, fmt.Sprint("127.0.0.1:", number(t, settings, "clientPort")))
	}
	return addrs
}

type counters struct{ reads, writes int }

// requests adds up what each ZooKeeper server says that it has answered.
func requests(t *testing.T, cluster *harness.TestCluster) (sum counters) {
	for _, addr := range servers(t, cluster) {
		conn, err := net.Dial("tcp", addr)
		must(t, err)
		_, _ = io.WriteString(conn, "mntr")
		stats, err := io.ReadAll(conn)
		must(t, errors.Join(err, conn.Close()))
		sum.reads += number(t, stats, "zk_cnt_readlatency")
		sum.writes += number(t, stats, "zk_cnt_updatelatency")
	}
	return sum
}

func TestStandInsFindASuccessorToASilentLeaderByThemselves(t *testing.T) {
	need.Slow(t)
	need.Kafka(t)
	need.Emulation(t)
	opts := bench.Options{Drivers: []backend.Driver{raft.Driver()}, Set: map[string]string{
		"bench.scenarios":        "isolate",
		"bench.backends":         "kafka",
		"bench.recovery_timeout": "2m",
		"bench.out":              t.TempDir(),
		"bench.trials":           "1",
		"bench.partitions":       "300",
		"network.preset":         "zones",
		"brokers":                "3",
		"failure_timeout":        "2s",
	}}
	results, _, err := bench.Run(kctltest.Context(t), opts)
	if err != nil {
		t.Fatalf("%v: %+v", err, results)
	}
	for _, trial := range results.Trials {
		if trial.Stuck() || trial.EpochAfter <= trial.EpochBefore || trial.Resources.Switch.Fsyncs == 0 {
			t.Errorf("got %+v", trial)
		}
	}
}
