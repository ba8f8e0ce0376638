package bench

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/hosting"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

// runTrial plays a scenario, and adds the figures of its record to t, which says what was run.
func runTrial(
	ctx context.Context, cluster *harness.TestCluster, t Trial, sc scenario.Scenario, pause time.Duration,
) (Trial, Unplanned, error) {
	rec, err := cluster.Trial(ctx, sc, pause)
	t.Flags = measure.Flags(rec)
	t.Recovered = new(err == nil && measure.Recovered(rec))

	// A trial that failed before its clock started has no figures.
	if len(rec.Timed()) > 0 {
		t.measureTimes(rec)
		t.measureLeaders(rec, cluster.Shape.Hosting().About())
		t.measurePartitions(rec, cluster)
		t.measureResources(rec)
		t.measureClients(rec, cluster.Shape.Config.Bench)
		if cluster.Shape.Whole {
			t.Marks = marksOf(rec)
			t.Producer = producerOf(rec, cluster.Shape.Config.Kafka.DeliveryTimeout)
		}
	}
	return t, Unplanned(measure.UnplannedOf(rec)), err
}

func (t *Trial) measureTimes(rec *record.Record) {
	t.ClockErrorMS = clock.Milliseconds(measure.ClockError(rec))
	if rec.TimedOut() {
		// All the time that the cluster was given counts as detection.
		t.Phases.Detect = clock.Milliseconds(rec.Cluster.RecoveryLimit)
		t.TotalMS = t.Phases.Detect
		return
	}

	timeline := measure.TimelineOf(rec)
	t.Phases = Phases{
		Detect:    clock.Milliseconds(timeline.Duration(measure.Detect)),
		Load:      clock.Milliseconds(timeline.Duration(measure.Load)),
		Decide:    clock.Milliseconds(timeline.Duration(measure.Decide)),
		Commit:    clock.Milliseconds(timeline.Duration(measure.Commit)),
		Propagate: clock.Milliseconds(timeline.Duration(measure.Propagate)),
	}
	t.TotalMS = t.Phases.Detect + t.Phases.Recovery()
	for _, phase := range timeline.Merged {
		t.MergedPhases = append(t.MergedPhases, string(phase))
	}
	for _, span := range measure.Spans(rec) {
		t.Timeline = append(t.Timeline, Span(span))
	}

	restarts := measure.RestartsOf(rec)
	t.LeavingMS = clock.Milliseconds(restarts.Leaving) / float64(t.Brokers)
	t.RejoiningMS = clock.Milliseconds(restarts.Rejoining) / float64(t.Brokers)
}

func (t *Trial) measureLeaders(rec *record.Record, hosts hosting.About) {
	before, after := measure.Leaders(rec)
	t.LostPrimary = rec.LostPrimary()
	t.EpochBefore = before.Epoch
	t.EpochAfter = rec.EpochAfter
	t.StepDownMS = clock.Milliseconds(measure.StepDown(rec))
	t.StaleRejected = measure.StaleRejected(rec)

	// Where processes share one host, a zone is only a label, and makes no write travel further.
	if hosts.Separate {
		t.ControllerZone = rec.Cluster.Process(after.Controller).Zone
		t.StoreLeaderZone = rec.Cluster.Process(before.StoreLeader).Zone
	}
}

func (t *Trial) measurePartitions(rec *record.Record, cluster *harness.TestCluster) {
	leaderless := measure.LeaderlessOf(rec)
	t.PartitionsLeaderless = leaderless.Partitions
	t.LeaderlessMS = clock.Milliseconds(leaderless.Longest)
	t.LeaderlessPartitionSeconds = leaderless.PartitionSeconds

	impact := measure.ImpactOf(rec, func(topic topology.Topic) int { return minISR(cluster, topic) })
	t.PartitionsOffline = impact.Offline
	t.PartitionsUnderMinISR = impact.UnderMinISR
	for _, topic := range impact.Worst {
		t.WorstTopics = append(t.WorstTopics, TopicHit(topic))
	}
}

// minISR returns a topic's own min.insync.replicas, unless it has none or the user has set one for all.
func minISR(cluster *harness.TestCluster, topic topology.Topic) int {
	cfg := cluster.Shape.Config
	if cfg.IsSet("bench.min_insync_replicas") {
		return cfg.Bench.MinISR
	}
	if keeper, whole := cluster.Subject.(harness.MessageKeeper); whole {
		return keeper.MinISR(topic)
	}
	return cmp.Or(topic.MinISR, cfg.Bench.MinISR)
}

func (t *Trial) measureResources(rec *record.Record) {
	traffic := measure.TrafficOf(rec)
	t.PartitionsChanged = traffic.PartitionsChanged
	t.Resources = Resources{
		Controller:        roleUsage(rec.Usage[spec.RoleController]),
		Broker:            roleUsage(rec.Usage[spec.RoleBroker]),
		Store:             roleUsage(rec.Usage[spec.RoleStore]),
		StoreBytesWritten: traffic.StoreBytes,
		BrokerBytesSent:   traffic.BrokerBytes,
		DiskBytes:         rec.DiskBytes,
		Switch:            switchUsage(rec.Switch),
	}
	t.ControllerPeakRSSBytes = t.Resources.Controller.PeakRSSBytes
}

func roleUsage(usage host.Usage) RoleUsage {
	return RoleUsage{CPUMS: clock.Milliseconds(usage.CPU), PeakRSSBytes: usage.PeakRSS}
}

func (t *Trial) measureClients(rec *record.Record, asked config.Bench) {
	if rec.Clients == nil {
		return
	}
	if asked.Probe {
		t.Client = clientFigures(*rec.Clients)
	}
	if asked.Load > 0 {
		t.Load = loadFigures(asked.Load, rec.Clients.Load)
	}
}

// Each trial keeps a list of affected topics that is no longer than shortList.
// A longer one is saved once for each test, and its repetitions keep only their head.
const (
	shortList = 200
	listHead  = 5
)

// add appends a trial, and keeps the file from growing by thousands of topics with each.
func (r *Results) add(t Trial) {
	hasSameList := func(earlier Trial) bool {
		sameConditions := earlier.FailureTimeoutMS == t.FailureTimeoutMS && earlier.RTTMS == t.RTTMS
		sameTest := earlier.Scenario == t.Scenario && earlier.Partitions == t.Partitions && sameConditions
		return sameTest && earlier.Verified && !earlier.Stuck() && slices.Equal(earlier.WorstTopics, t.WorstTopics)
	}
	if len(t.WorstTopics) > shortList && slices.ContainsFunc(r.Trials, hasSameList) {
		t.WorstTopics = slices.Clone(t.WorstTopics[:listHead])
	}
	r.Trials = append(r.Trials, t)
}
