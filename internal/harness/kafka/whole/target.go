// Package whole runs whole Kafka clusters, whose brokers are real and keep messages.
// docs/backends/kafka.md describes the method.
//
// A JVM traces nothing for the harness. So a watcher follows each broker's Metadata (watcher.go), and a journal
// makes the harness's events out of that and of Kafka's log lines (journal.go).
package whole

import (
	"context"
	"fmt"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/ensemble"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/serverconf"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/serverprops"
)

// Target is a whole cluster on one side of a migration. It implements harness.Reference.
type Target struct {
	Side serverprops.Side
}

func (t Target) String() string { return "kafka:" + t.mode() }

func (t Target) onZooKeeper() bool { return t.Side == serverprops.ZooKeeper }

func (t Target) mode() string {
	if t.onZooKeeper() {
		return "zk-full"
	}
	return "full"
}

// Program implements harness.Reference.
func (t Target) Program(cfg *config.Config) (jvm.Program, string) {
	if t.onZooKeeper() {
		return jvm.KafkaZK(), ""
	}
	return serverconf.KRaftProgram(cfg)
}

// OwnTimeout implements harness.Reference.
func (t Target) OwnTimeout(cfg *config.Config) (time.Duration, bool) {
	timeout, _ := serverconf.OwnTimeout(cfg, t.Side)
	return timeout, true
}

// Check implements harness.Target.
func (t Target) Check(ctx context.Context, cfg *config.Config) error {
	if t.onZooKeeper() {
		return ensemble.Check(ctx, cfg)
	}
	program, home := t.Program(cfg)
	return launch.Check(ctx, program, home)
}

// Plan implements harness.Target.
func (t Target) Plan(shape harness.Shape) (harness.Needs, error) {
	if err := launch.CheckShape(t, shape); err != nil {
		return harness.Needs{}, err
	}
	given, err := t.settings(shape)
	if err != nil {
		return harness.Needs{}, err
	}
	return harness.Needs{
		Backend:           "kafka",
		Mode:              t.mode(),
		Embedded:          !t.onZooKeeper(),
		BatchesWrites:     !t.onZooKeeper(),
		WarmUp:            "shutdown",
		ControllerTimeout: given.conf.ControllerTimeout(),
		Whole:             footprintOf(shape),
		Report:            given.report,
	}, nil
}

// Refuse implements harness.Target.
func (t Target) Refuse(shape harness.Shape, sc scenario.Scenario) error {
	for i, step := range sc.Steps {
		if why := t.whyNot(step); why != "" {
			return fmt.Errorf("step %d (%s) %s", i+1, step.Do, why)
		}
	}
	if shape.Processes < len(shape.Brokers) {
		return harness.ErrSharedProcesses
	}
	return nil
}

// whyNot is empty for a step that can be played.
func (t Target) whyNot(step scenario.Step) string {
	switch {
	case step.Do == scenario.Freeze, step.Do == scenario.CreateTopics, step.Do == scenario.DeleteTopics:
		return "needs kctl's own controller"
	case step.Do.TakesDown() && step.Hits(scenario.Everything, scenario.Brokers):
		return "leaves no broker to watch the cluster through"
	case t.onZooKeeper() && step.TakesStoreLeaderForController():
		return "waits for a new controller, though ZooKeeper's leader is not one"
	}
	return ""
}
