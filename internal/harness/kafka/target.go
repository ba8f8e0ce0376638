// Package kafka is real Apache Kafka's controllers, with light stand-in brokers, as a reference
// beside kctl's own. docs/backends/kafka.md describes the method.
package kafka

import (
	"context"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/standin"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/config"
)

// Target is Kafka on KRaft. It implements harness.Reference.
type Target struct{}

func (Target) String() string { return "kafka" }

// Program implements harness.Reference.
func (Target) Program(cfg *config.Config) (jvm.Program, string) { return jvm.Kafka(), cfg.Kafka.Home }

// StandIn implements harness.Reference.
func (Target) StandIn(ctx context.Context, args []string) error { return standin.Run(ctx, args) }

// Check implements harness.Target.
func (Target) Check(ctx context.Context, cfg *config.Config) error {
	return launch.Check(ctx, jvm.Kafka(), cfg.Kafka.Home)
}

// Plan implements harness.Target.
func (t Target) Plan(shape harness.Shape) (harness.Needs, error) {
	if err := standin.CheckShape(t, shape); err != nil {
		return harness.Needs{}, err
	}
	return harness.Needs{
		Backend:       "kafka",
		Mode:          "kraft",
		Embedded:      true,
		BatchesWrites: true,
		Report:        settings{shape}.report(),
	}, nil
}

// Refuse implements harness.Target.
func (Target) Refuse(shape harness.Shape, sc scenario.Scenario) error {
	return standin.Refuse(shape, sc)
}
