package bench

// These tests plan for real Kafka. They need neither Java nor its jars, since they stop short of looking for those.

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/backend/zk"
	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/host/machine"
)

// laptop has room to spare in everything but its cores.
func laptop() machine.Info {
	return machine.Info{Cores: 2, AvailableBytes: 32 << 30, DiskFreeBytes: 50 << 30, OpenFiles: 1 << 20, Mappings: 65_530}
}

// planOn lays out the cells for a machine, from settings given as "key=value".
func planOn(t *testing.T, room machine.Info, opts Options, settings ...string) (*plan, error) {
	t.Helper()
	opts.Drivers = []backend.Driver{raft.Driver(), zk.Driver()}
	opts.Set = setOf(settings)
	cfg, err := opts.loadConfig()
	if err == nil && opts.Migration {
		err = adaptForMigration(cfg)
	}
	if err == nil {
		err = cfg.ReadProperties()
	}
	if err != nil {
		return nil, err
	}

	p := emptyPlan(cfg, opts)
	p.cores = room.Cores
	p.choice, err = targets.Choose(p.cfg)
	if err != nil {
		return nil, err
	}
	shapes, err := p.chooseShapes(t.Context(), opts.withListeners())
	if err != nil {
		return nil, err
	}
	chosen, err := p.chooseCells(shapes, room)
	if err != nil {
		return nil, err
	}
	p.cells = chosen.cells
	p.warnings = chosen.warnings
	return p, nil
}

func mustPlanOn(t *testing.T, room machine.Info, opts Options, settings ...string) *plan {
	t.Helper()
	p, err := planOn(t, room, opts, settings...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func written(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// wantTimers compares each cell's timeout for a broker, and that for the controller if Kafka keeps its own timers.
func wantTimers(t *testing.T, p *plan, want ...string) {
	t.Helper()
	var got []string
	for _, c := range p.cells {
		text := fmt.Sprint(c.about.Name, " ", c.about.FailureTimeoutMS)
		if c.about.OwnTimers {
			text += fmt.Sprint(" and ", c.about.ControllerTimeoutMS)
		}
		got = append(got, text)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

const allKafkas = "bench.backends=kafka:zk-full,kafka:full,kafka:zk,kafka"

func TestWholeClustersKeepKafkasTimersByDefault(t *testing.T) {
	p := mustPlanOn(t, laptop(), Options{}, allKafkas+",raft")
	wantTimers(t, p,
		"kafka:zk-full 18000 and 18000", "kafka:full 9000 and 2000", "kafka:zk 1000", "kafka 1000", "raft 1000")
	if command := p.command(""); strings.Contains(command, "--failure-timeout") || !strings.Contains(command, " 2000 ") {
		t.Errorf("this would not repeat the run: %s", command)
	}
}

func TestStockSetsNoTimerOnAnyKafka(t *testing.T) {
	p := mustPlanOn(t, laptop(), Options{}, allKafkas, "bench.failure_timeouts=Stock")
	wantTimers(t, p,
		"kafka:zk-full 18000 and 18000", "kafka:full 9000 and 2000", "kafka:zk 18000 and 18000", "kafka 9000 and 2000")

	for _, c := range p.cells {
		for key := range c.about.Settings {
			if strings.HasSuffix(key, ".ms") && key != "zookeeper.connection.timeout.ms" {
				t.Errorf("%s sets %s", c.target, key)
			}
		}
	}
	zooKeeper := p.cells[0].about.Settings
	if zooKeeper["ensemble.tickTime"] != "2000" || zooKeeper["ensemble.syncLimit"] != "5" {
		t.Errorf("ZooKeeper does not have the timers that it ships with: %v", zooKeeper)
	}
}

func TestStockCanBeOneOfSeveralTimeouts(t *testing.T) {
	p := mustPlanOn(t, laptop(), Options{}, "bench.backends=kafka:full,raft", "bench.failure_timeouts=stock,9s")
	wantTimers(t, p, "kafka:full 9000", "raft 9000", "kafka:full 9000 and 2000")
	for _, j := range jobsOf(p) {
		if p.cells[0].about.describes(j) && p.cells[2].about.describes(j) {
			t.Fatalf("two entries of the manifest describe %v", j.Target)
		}
	}
}

func TestEachSideTakesItsTimersFromTheUsersProperties(t *testing.T) {
	current := "kafka.properties=" + written(t, "zk.properties",
		"zookeeper.session.timeout.ms=6000\nnum.replica.fetchers=4\nlog.dirs=/data\n")
	planned := "kafka.kraft_properties=" + written(t, "kraft.properties", "controller.quorum.fetch.timeout.ms=3000\n")

	p := mustPlanOn(t, laptop(), Options{}, allKafkas, current, planned)
	wantTimers(t, p,
		"kafka:zk-full 6000 and 6000", "kafka:full 9000 and 3000", "kafka:zk 6000 and 6000", "kafka 9000 and 3000")

	p = mustPlanOn(t, laptop(), Options{}, allKafkas, current)
	want := []Properties{{
		File:    "zk.properties",
		Sides:   []string{"ZooKeeper", "KRaft"},
		Taken:   map[string]string{"zookeeper.session.timeout.ms": "6000", "num.replica.fetchers": "4"},
		Ignored: []string{"log.dirs"},
	}}
	if diff := cmp.Diff(want, p.describeProperties()); diff != "" {
		t.Error(diff)
	}
	if kraft := p.cells[1].about.Settings; kraft["num.replica.fetchers"] != "4" || kraft["log.dirs"] != "" {
		t.Errorf("KRaft has %v", kraft)
	}

	p = mustPlanOn(t, laptop(), Options{}, "bench.backends=kafka:zk-full", current, "bench.failure_timeouts=4s")
	wantTimers(t, p, "kafka:zk-full 4000")
	if !strings.Contains(fmt.Sprint(p.warnings), "replaces zookeeper.session.timeout.ms of zk.properties") {
		t.Errorf("the warnings are %q", p.warnings)
	}
}

func TestAPlanThatCannotFitIsRefusedWithASizeThatDoes(t *testing.T) {
	tests := []struct {
		lack  func(*machine.Info)
		cause string
		fits  string
	}{
		{func(*machine.Info) {}, "needs about 3 cores, and has 2", "4,000"},
		{func(m *machine.Info) { m.OpenFiles = 1024 }, "4,801 open files for one broker, and `ulimit -Hn` allows", "960"},
		{func(m *machine.Info) { m.Mappings = 2000 }, "9,602 mappings for one broker, and vm.max_map_count allows", "930"},
		{func(m *machine.Info) { m.NoSparseFiles = true }, "of disk without sparse files", "840"},
		{func(m *machine.Info) { m.DiskFreeBytes = 600 << 20 }, "of disk, and 600 MiB is free", "1,200"},
	}
	for _, test := range tests {
		room := laptop()
		test.lack(&room)
		size := func(partitions string) error {
			_, err := planOn(t, room, Options{}, "bench.backends=kafka:full", "brokers=4", "bench.partitions="+partitions)
			return err
		}

		refusal := fmt.Sprint(size("6000"))
		if !strings.Contains(refusal, test.cause) || !strings.HasSuffix(refusal, "; "+test.fits+" partitions would fit") {
			t.Errorf("got %q, want %q and %s", refusal, test.cause, test.fits)
		}
		if err := size(strings.ReplaceAll(test.fits, ",", "")); err != nil {
			t.Errorf("the size that was offered is refused too: %v", err)
		}
	}
}

func TestTooManyBrokersAreRefusedWithANumberThatFits(t *testing.T) {
	room := laptop()
	room.AvailableBytes = 8 << 30
	_, err := planOn(t, room, Options{}, "bench.backends=kafka:full", "brokers=24", "bench.partitions=2400")
	if refusal := fmt.Sprint(err); !strings.HasSuffix(refusal, "8.0 GiB is free; 790 partitions on 7 brokers would fit") {
		t.Errorf("got %q", refusal)
	}
}

func TestAMigrationHasWholeClustersThatFitAndStandInsAtFullSize(t *testing.T) {
	p := mustPlanOn(t, laptop(), Options{Migration: true}, "brokers=24", "bench.partitions=30k", "bench.budget=3h")

	wantJobs(t, p.jobsOfRound(1, 1),
		"1 kafka:zk-full 4000 0s 18s: 1 crash 1 shutdown 1 failover 1 rolling",
		"1 kafka:full 4000 0s 9s: 1 crash 1 shutdown 1 failover 1 rolling",
		"1 kafka:zk 30000 0s 3s: 1 crash 1 shutdown 1 failover",
		"1 kafka 30000 0s 3s: 1 crash 1 shutdown 1 failover",
	)
	want := Migration{Partitions: 30_000, Brokers: 24, WholePartitions: 4000, WholeBrokers: 4, LimitedBy: "cores"}
	if *p.migration != want {
		t.Errorf("got %+v, want %+v", *p.migration, want)
	}
	if command := p.command(""); !strings.Contains(command, "kctl migration --whole-partitions 4000 ") {
		t.Errorf("this would not repeat the run: %s", command)
	}
}

func TestAMigrationLeavesItsBudgetTimeForThreeRounds(t *testing.T) {
	p := mustPlanOn(t, laptop(), Options{Migration: true})
	rounds, err := p.chooseRounds(newForecast(p))
	if err != nil || len(rounds) != 3 || p.migration.LimitedBy != LimitedByBudget {
		t.Errorf("got the rounds %v and %v for %+v", rounds, err, *p.migration)
	}
}

func TestASmallTopologyMigratesAtItsFullSize(t *testing.T) {
	p := mustPlanOn(t, laptop(), Options{Migration: true}, "brokers=3", "bench.partitions=123")
	want := Migration{Partitions: 123, Brokers: 3, WholePartitions: 123, WholeBrokers: 3}
	if *p.migration != want {
		t.Errorf("got %+v, want %+v", *p.migration, want)
	}
}

func TestAVictimThatTheWholeClustersLackIsStoppedOnlyAtFullSize(t *testing.T) {
	p := mustPlanOn(t, laptop(), Options{Migration: true}, "brokers=24", "bench.victim=17")
	whole, standIns := p.cells[0].shape.Config, p.cells[2].shape.Config
	if whole.Bench.Victim != -1 || standIns.Bench.Victim != 17 {
		t.Errorf("the victims are %d and %d", whole.Bench.Victim, standIns.Bench.Victim)
	}
}

func TestAResumedMigrationKeepsItsSizeOnAMachineWithMoreRoom(t *testing.T) {
	cramped := laptop()
	cramped.OpenFiles = 1024
	first := mustPlanOn(t, cramped, Options{Migration: true})
	pending := first.pending(Options{})

	var settings []string
	for key, value := range pending.Set {
		settings = append(settings, key+"="+value)
	}
	resumed := mustPlanOn(t, laptop(), Options{Migration: true}, settings...)
	if err := pending.checkWork(resumed.work()); err != nil {
		t.Error(err)
	}
}

func TestOnlyAnAnnouncedFaultNeedsAWholeClusterWarmedUp(t *testing.T) {
	for scenarios, want := range map[string]string{"shutdown,crash": "shutdown", "crash,shutdown": ""} {
		p := mustPlanOn(t, laptop(), Options{}, "bench.backends=kafka:full", "bench.scenarios="+scenarios)
		if got := jobsOf(p)[0].WarmUp; got != want {
			t.Errorf("%s has the warm-up %q, want %q", scenarios, got, want)
		}
	}
}
