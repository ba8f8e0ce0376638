package whole_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/zk"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/harness/kafka/whole"
	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/producers"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/serverprops"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/wait"
)

func TestMain(m *testing.M) { kctltest.Main(m, zk.Driver()) }

// session is that of both sides, as the user's file gives it.
const session = 6 * time.Second

const properties = `
zookeeper.session.timeout.ms=6000
broker.session.timeout.ms=6000
broker.heartbeat.interval.ms=500
unclean.leader.election.enable=true
listeners=PLAINTEXT://unused.invalid:9092
`

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// threeBrokers has two replicas of everything, and broker 1 as the leader of the topic "java".
func threeBrokers() *topology.Topology {
	t := &topology.Topology{Brokers: []topology.Broker{{ID: 1, Rack: "a"}, {ID: 2, Rack: "b"}, {ID: 3, Rack: "c"}}}
	for _, name := range []string{"__consumer_offsets", "a", "java", "z"} {
		topic := topology.Topic{Name: name}
		topic.Assignment.Append(1, 2)
		if name != "java" {
			topic.Assignment.Append(2, 3)
			topic.Assignment.Append(3, 1)
		}
		t.Topics = append(t.Topics, topic)
	}
	return t
}

func start(t *testing.T, side serverprops.Side) *harness.TestCluster {
	need.Slow(t)
	need.Kafka(t)
	need.ZooKeeper(t)
	file := filepath.Join(t.TempDir(), "server.properties")
	must(t, os.WriteFile(file, []byte(properties), 0o600))
	cfg, err := config.Load(config.Input{
		Drivers: []backend.Driver{zk.Driver()},
		Flags:   map[string]config.Flag{"kafka.properties": {Value: file}},
	})
	must(t, err)
	must(t, cfg.ReadProperties())

	shape := job.ListedShape(cfg.WithOwnTimers(), harness.ChooseHosting(cfg), threeBrokers())
	shape.Victim = 1
	shape.Whole = true
	shape = job.At(shape, spec.Network{}, session)
	cluster, err := harness.Start(t.Context(), whole.Target{Side: side}, shape, t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Close()) })
	return cluster
}

// play returns an undisturbed trial of a built-in scenario, which has kept every message.
func play(t *testing.T, cluster *harness.TestCluster, name string) (*record.Record, measure.Felt) {
	t.Helper()
	sc, err := scenario.Find(name)
	must(t, err)
	r := kctltest.UndisturbedTrial(t, cluster, sc)

	felt := measure.FeltOf(r, 2*time.Minute)
	if felt.Acknowledged == 0 || felt.Acknowledged != felt.Sent || felt.Late > 0 {
		t.Errorf("%s: the producers felt %+v", name, felt)
	}
	return r, felt
}

func wantAllMarksOfARollingRestart(t *testing.T, cluster *harness.TestCluster) {
	r, _ := play(t, cluster, "rolling")
	marks := measure.MarksOf(r)
	last := time.Duration(0)
	for _, mark := range []measure.Mark{measure.Released, measure.Exited, measure.LogsLoaded, measure.InSync} {
		if marks[mark] <= last {
			t.Errorf("%s is missing or out of order in %v", mark, marks)
		}
		last = marks[mark]
	}
	if moved := marks[measure.LeadersMoved]; moved == 0 || moved > marks[measure.InSync] {
		t.Errorf("the leaders moved out of order in %v", marks)
	}
}

// step ends the test if it fails, since the cluster is then unfit for the next.
func step(t *testing.T, name string, run func(*testing.T)) {
	if !t.Run(name, run) {
		t.FailNow()
	}
}

func TestAWholeClusterOnKRaft(t *testing.T) {
	cluster := start(t, serverprops.KRaft)

	step(t, "a crash stalls our producers as long as Java's", func(t *testing.T) {
		java := startJavaProducer(t, cluster)
		r, felt := play(t, cluster, "crash")
		ours := felt.GapByRole[producers.Leads]
		if moved := measure.MarksOf(r)[measure.LeadersMoved]; moved < session/2 || ours < session/2 {
			t.Errorf("the leaders moved after %v, and the gap was %v, long before the session's end", moved, ours)
		}

		// Each client may have begun its longest back-off, of a second, just before there was a new leader.
		// It then needs new metadata, which may take as long again. Java adds up to a fifth to each.
		const twoBackOffs = 2400 * time.Millisecond
		theirs := java.longestGap(t)
		t.Logf("our gap is %v, and Java's %v", ours, theirs)
		if (ours - theirs).Abs() > twoBackOffs {
			t.Errorf("our gap is %v, and Java's %v", ours, theirs)
		}
	})
	step(t, "a failover takes no leader away", func(t *testing.T) {
		r, _ := play(t, cluster, "failover")
		before, _ := measure.Leaders(r)
		if leaderless := measure.LeaderlessOf(r).Partitions; leaderless > 0 || r.EpochAfter <= before.Epoch {
			t.Errorf("%d partitions were leaderless, and the epoch went from %d to %d", leaderless, before.Epoch, r.EpochAfter)
		}
	})
	step(t, "a rolling restart has every mark", func(t *testing.T) { wantAllMarksOfARollingRestart(t, cluster) })
}

func TestAWholeClusterOnZooKeeper(t *testing.T) {
	cluster := start(t, serverprops.ZooKeeper)

	step(t, "a failover is a broker's crash too", func(t *testing.T) {
		r, felt := play(t, cluster, "failover")
		moved := measure.MarksOf(r)[measure.LeadersMoved]
		if moved < session/2 || felt.GapByRole[producers.Leads] < session/2 || measure.LeaderlessOf(r).Partitions == 0 {
			t.Errorf("the leaders moved after %v, and the producers felt %+v", moved, felt)
		}
	})
	step(t, "a rolling restart has every mark", func(t *testing.T) { wantAllMarksOfARollingRestart(t, cluster) })
	step(t, "acks=1 and an unclean election lose messages", func(t *testing.T) {
		cluster.Shape.Config.Kafka.Acks = config.AcksLeader
		r, err := cluster.Trial(t.Context(), uncleanElection(), 0)
		if !errors.Is(err, harness.ErrViolation) || r.Delivery.Damage().Lost == 0 {
			t.Errorf("got %v", err)
		}
	})
}

// uncleanElection has broker 1 take messages alone and die. Broker 2, which has none of them, then leads.
func uncleanElection() scenario.Scenario {
	until := func(m scenario.Milestone) []scenario.Milestone { return []scenario.Milestone{m} }
	return scenario.Scenario{Name: "unclean", Steps: []scenario.Step{
		{Do: scenario.Stop, Who: scenario.Named("2"), Until: until(scenario.Released)},
		{Do: scenario.Kill, Who: scenario.Named("1"), After: 2 * time.Second, Until: until(scenario.Fenced)},
		{Do: scenario.Start, Who: scenario.Named("2")},
	}}
}

// A javaProducer is Kafka's own, which sends to the topic "java" as often as ours do.
type javaProducer struct {
	process host.Process
	log     host.Tail
	// acknowledged has the moments so far.
	acknowledged []time.Time
}

// startJavaProducer returns once a message has been acknowledged.
func startJavaProducer(t *testing.T, cluster *harness.TestCluster) *javaProducer {
	install, err := jvm.Kafka().Find("")
	must(t, err)
	java, _, err := jvm.Kafka().Java(t.Context())
	must(t, err)
	// The tool turns off retries, unlike the producer's defaults, which this file brings back.
	defaults := filepath.Join(t.TempDir(), "producer.properties")
	must(t, os.WriteFile(defaults, []byte("retries=2147483647\nenable.idempotence=true\n"), 0o600))

	here := kctltest.Host(t)
	p := &javaProducer{log: host.Tail{Host: here, Path: filepath.Join(t.TempDir(), "producer.log")}}
	p.process, err = here.Start(host.Spec{Path: java, Log: p.log.Path, Args: []string{
		"-Xmx128m", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", install.Classpath,
		"org.apache.kafka.tools.VerifiableProducer", "--topic", "java", "--throughput", "2", "--max-messages", "5000",
		"--bootstrap-server", strings.Join(cluster.Fleet.KafkaCluster().Brokers, ","), "--command-config", defaults,
	}})
	must(t, err)
	p.awaitAcknowledgement(kctltest.Context(t), t)
	return p
}

func (p *javaProducer) awaitAcknowledgement(ctx context.Context, t *testing.T) {
	since := time.Now()
	var lastLine string
	must(t, wait.Until(ctx, 100*time.Millisecond, func() error {
		must(t, p.log.Read(func(line string) {
			var event struct {
				Name      string
				Timestamp int64
			}
			lastLine = line
			if json.Unmarshal([]byte(line), &event) == nil && event.Name == "producer_send_success" {
				p.acknowledged = append(p.acknowledged, time.UnixMilli(event.Timestamp))
			}
		}))
		if len(p.acknowledged) == 0 || p.acknowledged[len(p.acknowledged)-1].Before(since) {
			return errors.New("Java's producer has no answer, and has last said: " + lastLine)
		}
		return nil
	}))
}

// longestGap ends the producer.
func (p *javaProducer) longestGap(t *testing.T) time.Duration {
	p.awaitAcknowledgement(kctltest.Context(t), t)
	_, err := p.process.Signal(syscall.SIGKILL)
	must(t, err)

	var longest time.Duration
	for i := 1; i < len(p.acknowledged); i++ {
		longest = max(longest, p.acknowledged[i].Sub(p.acknowledged[i-1]))
	}
	return longest
}
