package report

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd"
	"github.com/kctl/kctl/backend/kraft"
	"github.com/kctl/kctl/backend/postgres"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/backend/zk"
	"github.com/kctl/kctl/bench"
)

// The trials and runs in this file are made up, to give the renderers something to draw.

// trialsOf returns a failover trial at 10,000 partitions for each recovery time, each in a round of its own.
// Detection takes 900 ms.
func trialsOf(backend string, recoveriesMS ...float64) []bench.Trial {
	var trials []bench.Trial
	for i, ms := range recoveriesMS {
		trials = append(trials, bench.Trial{
			Round:      i + 1,
			Scenario:   "failover",
			Backend:    backend,
			Partitions: 10_000,
			Topics:     100,
			Replicas:   3,
			Brokers:    5,
			Verified:   true,
			TotalMS:    900 + ms,
			Phases:     bench.Phases{Detect: 900, Load: ms * 0.75, Propagate: ms * 0.25},
		})
	}
	return trials
}

// sixOf returns six trials whose median recovery is ms, and which span 95% to 105% of it.
func sixOf(backend string, ms float64) []bench.Trial {
	return trialsOf(backend, ms*0.95, ms*0.97, ms*0.99, ms*1.01, ms*1.03, ms*1.05)
}

// sixOfTarget is sixOf for a target such as zk:log, with a failure timeout of a second.
func sixOfTarget(target string, ms float64) []bench.Trial {
	backend, mode, _ := strings.Cut(target, ":")
	return edited(sixOf(backend, ms), func(t *bench.Trial) {
		t.Mode = mode
		t.FailureTimeoutMS = 1000
	})
}

// failure returns one trial that failed, with a time of two minutes that no report may show.
func failure(backend, cause string) []bench.Trial {
	return edited(trialsOf(backend, 120_000), func(t *bench.Trial) {
		t.Verified = false
		t.Error = cause
	})
}

// unrecovered returns n trials whose cluster was still down after 900 ms.
func unrecovered(backend string, n int) []bench.Trial {
	noRecoveries := make([]float64, n)
	return edited(trialsOf(backend, noRecoveries...), func(t *bench.Trial) { t.Recovered = new(false) })
}

// edited applies an edit to each trial, and returns the trials.
func edited(trials []bench.Trial, edit func(*bench.Trial)) []bench.Trial {
	for i := range trials {
		edit(&trials[i])
	}
	return trials
}

// detectedAfter gives trials another time of detection, and the total that follows from it.
func detectedAfter(ms float64, trials []bench.Trial) []bench.Trial {
	return edited(trials, func(t *bench.Trial) {
		t.Phases.Detect = ms
		t.TotalMS = ms + t.Phases.Recovery()
	})
}

// inRounds deals trials over so many rounds, one after another.
func inRounds(rounds int, trials []bench.Trial) []bench.Trial {
	for i := range trials {
		trials[i].Round = 1 + i*rounds/len(trials)
	}
	return trials
}

func inScenario(name string, trials ...[]bench.Trial) []bench.Trial {
	return edited(slices.Concat(trials...), func(t *bench.Trial) { t.Scenario = name })
}

// atSize gives trials a count of partitions, in topics of 100.
func atSize(partitions int, trials ...[]bench.Trial) []bench.Trial {
	return edited(slices.Concat(trials...), func(t *bench.Trial) {
		t.Partitions = partitions
		t.Topics = partitions / 100
	})
}

// atRoundTrip puts trials on the emulated network "zones".
func atRoundTrip(ms float64, trials ...[]bench.Trial) []bench.Trial {
	return edited(slices.Concat(trials...), func(t *bench.Trial) {
		t.Network = "zones"
		t.RTTMS = ms
		t.FsyncMS = 1
	})
}

// runOf returns a run of some trials, with an empty manifest.
func runOf(trials ...[]bench.Trial) *bench.Results {
	return &bench.Results{Format: bench.Format, Trials: slices.Concat(trials...)}
}

// describedRunOf is runOf with a manifest that describes each target as its backend would.
func describedRunOf(trials ...[]bench.Trial) *bench.Results {
	run := runOf(trials...)
	var keys []targetKey
	for _, t := range run.Trials {
		keys = appendNew(keys, keyOfTrial(t))
	}
	for _, key := range keys {
		entry := described(bench.Target{Backend: key.backend, Mode: key.mode, Partitions: 10_000})
		run.Manifest.Targets = append(run.Manifest.Targets, entry)
	}
	return run
}

// described adds what the built-in backend of a target's name says of itself.
func described(t bench.Target) bench.Target {
	for _, driver := range []backend.Driver{zk.Driver(), etcd.Driver(), raft.Driver(), kraft.Driver(), postgres.Driver()} {
		about := driver.Describe()
		if about.Name != t.Backend {
			continue
		}
		t.Title = about.Title
		t.Liveness = about.Liveness
		t.NoElection = about.NoElection
		for _, mode := range about.Modes {
			if mode.Name == t.Mode {
				t.ModelOf = mode.ModelOf
			}
		}
	}
	return t
}

// A manifestEdit changes a run's manifest, or the entry of its only target.
type manifestEdit func(*bench.Manifest, *bench.Target)

// etcdRun has a full manifest, and six trials of etcd at one size.
func etcdRun(recoveryMS float64, edits ...manifestEdit) *bench.Results {
	run := madeUpRun([]string{"failover"}, madeUpTargets("etcd"), 0, 10_000)
	run.Trials = edited(sixOf("etcd", recoveryMS), func(t *bench.Trial) {
		t.Mode = "batched"
		t.ControllerPeakRSSBytes = 40 << 20
	})
	for _, edit := range edits {
		edit(&run.Manifest, &run.Manifest.Targets[0])
	}
	return run
}

// A madeUpTarget takes a fixed time to recover, and a further time for each partition.
type madeUpTarget struct {
	name, backend, mode     string
	maxPartitions           int
	fixedMS, perPartitionMS float64
}

func allMadeUpTargets() []madeUpTarget {
	return []madeUpTarget{
		{name: "zk:classic", backend: "zk", mode: "classic", maxPartitions: 200_000, fixedMS: 20, perPartitionMS: 0.28},
		{name: "zk", backend: "zk", mode: "batched", maxPartitions: 1_000_000, fixedMS: 12, perPartitionMS: 0.03},
		{name: "etcd", backend: "etcd", mode: "batched", maxPartitions: 1_000_000, fixedMS: 9, perPartitionMS: 0.02},
		{name: "raft", backend: "raft", mode: "log", maxPartitions: 2_000_000, fixedMS: 3, perPartitionMS: 0.0003},
		{name: "zk:log", backend: "zk", mode: "log", maxPartitions: 2_000_000, fixedMS: 7, perPartitionMS: 0.00031},
		{name: "etcd:log", backend: "etcd", mode: "log", maxPartitions: 2_000_000, fixedMS: 5, perPartitionMS: 0.0005},
		{name: "kafka", backend: "kafka", mode: "kraft", maxPartitions: 10_000, fixedMS: 60, perPartitionMS: 0.05},
	}
}

func madeUpTargets(names ...string) []madeUpTarget {
	return filter(allMadeUpTargets(), func(m madeUpTarget) bool { return slices.Contains(names, m.name) })
}

func allScenarios() []string {
	return strings.Fields("shutdown failover crash handover zombie double store-failover rolling restart create")
}

// madeUpRun has a full manifest, and so many trials of each scenario, for each target and size.
func madeUpRun(scenarios []string, targets []madeUpTarget, trials int, sizes ...int) *bench.Results {
	random := rand.New(rand.NewPCG(1, 2))
	run := runOf()
	run.Manifest = madeUpManifest(scenarios, trials)
	for _, size := range sizes {
		for _, m := range targets {
			if size > m.maxPartitions {
				continue
			}
			run.Manifest.Targets = append(run.Manifest.Targets, m.manifestEntry(size))
			for _, scenario := range scenarios {
				for i := range trials {
					t := m.trial(scenario, size, math.Exp(random.NormFloat64()/9))
					t.Round = 1 + i%3
					run.Trials = append(run.Trials, t)
				}
			}
		}
	}
	return run
}

func madeUpManifest(scenarios []string, trials int) bench.Manifest {
	return bench.Manifest{
		Version:          "1.0.0",
		Go:               "go1.26",
		Started:          time.Date(2026, 1, 2, 3, 4, 0, 0, time.UTC),
		Complete:         true,
		Command:          "kctl bench " + strings.Join(scenarios, " ") + " --seed 7",
		Seed:             7,
		Trials:           trials,
		Rounds:           3,
		Quorum:           3,
		FailureTimeoutMS: 1000,
		Machine: bench.Machine{
			OS:          "linux",
			Arch:        "amd64",
			Kernel:      "6.8",
			CPU:         "Example CPU",
			Cores:       2,
			MemoryBytes: 24 << 30,
			FileSystem:  "ext4",
			FsyncMS:     0.8,
			Load:        0.2,
		},
	}
}

func (m madeUpTarget) manifestEntry(size int) bench.Target {
	heap := byteSize(int64(max(size, 500_000)) << 10)
	return described(bench.Target{
		Name:             m.name,
		Backend:          m.backend,
		Mode:             m.mode,
		Partitions:       size,
		Embedded:         m.backend == "raft",
		FailureTimeoutMS: 1000,
		Settings:         map[string]string{"in_flight": "10", "heap": heap},
	})
}

// trial multiplies its times by noise.
func (m madeUpTarget) trial(scenario string, size int, noise float64) bench.Trial {
	ms := (m.fixedMS + m.perPartitionMS*float64(size)) * noise
	phases := m.phases(scenario, ms, noise)
	t := bench.Trial{
		Scenario:               scenario,
		Backend:                m.backend,
		Mode:                   m.mode,
		Partitions:             size,
		Topics:                 size / 100,
		Replicas:               3,
		Brokers:                5,
		BrokerProcesses:        5,
		Verified:               true,
		Phases:                 phases,
		TotalMS:                phases.Detect + phases.Recovery(),
		ControllerPeakRSSBytes: 40<<20 + int64(size)*200,
		Resources:              m.resources(size, ms),
	}
	if m.backend == "kafka" {
		t.MergedPhases = []string{"load", "decide", "commit", "propagate"}
		t.Phases = bench.Phases{Detect: phases.Detect, Propagate: phases.Recovery()}
	}

	switch scenario {
	case "crash", "double":
		t.PartitionsLeaderless = size / 5
		t.LeaderlessMS = t.TotalMS
		t.PartitionsOffline = 3
	case "zombie":
		t.StaleRejected = 6
		t.StepDownMS = 4 * noise
	}
	return t
}

func (m madeUpTarget) phases(scenario string, ms, noise float64) bench.Phases {
	switch {
	case scenario == "shutdown":
		return bench.Phases{Detect: 0.3, Decide: ms * 0.08, Commit: ms * 0.6, Propagate: ms * 0.2}
	case m.mode == "log":
		return bench.Phases{Detect: 950 * noise, Load: ms * 0.1, Commit: ms * 0.3, Propagate: ms * 0.6}
	}
	return bench.Phases{Detect: 950 * noise, Load: ms * 0.7, Commit: ms * 0.05, Propagate: ms * 0.25}
}

func (m madeUpTarget) resources(size int, ms float64) bench.Resources {
	r := bench.Resources{
		Controller:        bench.RoleUsage{CPUMS: ms / 2},
		Broker:            bench.RoleUsage{CPUMS: ms / 3, PeakRSSBytes: 30 << 20},
		StoreBytesWritten: int64(size) * 20,
		BrokerBytesSent:   int64(size) * 100,
		DiskBytes:         200 << 20,
	}
	if m.backend != "raft" {
		r.Store = bench.RoleUsage{CPUMS: ms, PeakRSSBytes: 150<<20 + int64(size)*900}
	}
	return r
}

// madeUpSweep has every target at six sizes. Among its failovers are a cell that failed altogether,
// a cell with one failed trial, and a cell with one flagged trial.
func madeUpSweep(scenarios ...string) *bench.Results {
	const trialsPerCell = 6
	run := madeUpRun(scenarios, allMadeUpTargets(), trialsPerCell, 1000, 10_000, 100_000, 200_000, 1_000_000, 2_000_000)

	for i := range run.Trials {
		t := &run.Trials[i]
		if t.Scenario != "failover" {
			continue
		}
		key := keyOfTrial(*t)
		placeInCell := i % trialsPerCell
		switch {
		case key == (targetKey{"zk", batchedMode}) && t.Partitions == 1_000_000,
			key == (targetKey{"zk", classicMode}) && t.Partitions == 200_000 && placeInCell == 2:
			t.Verified = false
			t.Error = "timed out after 2m0s waiting for broker 3 to reach epoch 4"
		case t.Backend == "etcd" && t.Partitions == 1_000_000 && placeInCell == 1:
			t.Flags = []string{"broker 2 expired"}
		}
	}
	return run
}
