package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kctl/kctl/bench"
)

// A target is a backend in one of its modes, under the name that the report gives it.
type target struct {
	key   targetKey
	name  string
	index int // its place in the summary, which sets its colour
}

type targetKey struct{ backend, mode string }

// The targets that are real Kafka. What a report says of any other comes from the run's manifest.
var (
	kafkaZK         = targetKey{"kafka", "zk"}
	kafkaKRaft      = targetKey{"kafka", "kraft"}
	kafkaZKWhole    = targetKey{"kafka", "zk-full"}
	kafkaKRaftWhole = targetKey{"kafka", "full"}
)

// The designs that several backends share, by the names of their modes.
const (
	classicMode = "classic"
	batchedMode = "batched"
	logMode     = "log"
)

func keyOfTarget(t bench.Target) targetKey { return targetKey{t.Backend, t.Mode} }
func keyOfTrial(t bench.Trial) targetKey   { return targetKey{t.Backend, t.Mode} }

func (k targetKey) String() string { return strings.TrimSuffix(k.backend+":"+k.mode, ":") }

func nameOf(t bench.Target) string { return clean(cmp.Or(t.Name, keyOfTarget(t).String())) }

// isRealKafka reports whether the cell measured Kafka's controller, and not kctl's.
func (c *cell) isRealKafka() bool { return c.target.key.backend == "kafka" }

// isWhole reports whether the cell's brokers were real Kafka's too.
func (c *cell) isWhole() bool { return c.target.key == kafkaZKWhole || c.target.key == kafkaKRaftWhole }

func (c *cell) hasStandIns() bool { return c.isRealKafka() && !c.isWhole() }

// addTargets adds the targets that have trials in a run: first those that its manifest lists, then any others.
func (s *summary) addTargets(r *run) {
	var withTrials []targetKey
	for _, t := range r.trials {
		withTrials = appendNew(withTrials, keyOfTrial(t))
	}

	for _, t := range r.manifest.Targets {
		if slices.Contains(withTrials, keyOfTarget(t)) {
			s.addTarget(keyOfTarget(t), nameOf(t))
		}
	}
	for _, key := range withTrials {
		s.addTarget(key, clean(key.String()))
	}
}

// addTarget does nothing if the target is known. If another target has its name, it goes by its backend and mode.
func (s *summary) addTarget(key targetKey, name string) {
	if s.target(key) != nil {
		return
	}
	nameIsTaken := slices.ContainsFunc(s.targets, func(t *target) bool { return t.name == name })
	if nameIsTaken {
		name = clean(key.String())
	}
	s.targets = append(s.targets, &target{key: key, name: name, index: len(s.targets)})
}

// target returns nil for a target that has no trials.
func (s *summary) target(key targetKey) *target {
	for _, t := range s.targets {
		if t.key == key {
			return t
		}
	}
	return nil
}
