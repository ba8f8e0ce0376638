// Package kafka is real Apache Kafka's controllers, with light stand-in brokers, as a reference
// beside kctl's own. docs/backends/kafka.md describes the method.
package kafka

import (
	"context"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/serverconf"
	"github.com/kctl/kctl/internal/harness/kafka/standin"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/serverprops"
)

// Target is Kafka on KRaft. It implements harness.Reference.
type Target struct{}

func (Target) String() string { return "kafka" }

// Program implements harness.Reference.
func (Target) Program(cfg *config.Config) (jvm.Program, string) { return serverconf.KRaftProgram(cfg) }

// OwnTimeout implements harness.Reference.
func (Target) OwnTimeout(cfg *config.Config) (time.Duration, bool) {
	return serverconf.OwnTimeout(cfg, serverprops.KRaft)
}

// Check implements harness.Target.
func (t Target) Check(ctx context.Context, cfg *config.Config) error {
	program, home := t.Program(cfg)
	return launch.Check(ctx, program, home)
}

// Plan implements harness.Target.
func (t Target) Plan(shape harness.Shape) (harness.Needs, error) {
	if err := launch.CheckShape(t, shape); err != nil {
		return harness.Needs{}, err
	}
	given := settings{shape}
	return harness.Needs{
		Backend:           "kafka",
		Mode:              "kraft",
		Embedded:          true,
		BatchesWrites:     true,
		ControllerTimeout: given.conf().ControllerTimeout(),
		Report:            given.report(),
	}, nil
}

// Refuse implements harness.Target.
func (Target) Refuse(shape harness.Shape, sc scenario.Scenario) error {
	return standin.Refuse(shape, sc)
}
