package whole

import (
	"cmp"
	"fmt"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/ensemble"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/logline"
	"github.com/kctl/kctl/internal/harness/kafka/serverconf"
	"github.com/kctl/kctl/internal/spec"
)

// settings is what Kafka is given for a shape.
type settings struct {
	conf   serverconf.Conf
	launch launch.Config
	report backend.Report
}

func (t Target) settings(shape harness.Shape) (settings, error) {
	if !t.onZooKeeper() {
		return t.settingsWith(shape, confOnKRaft(shape), launch.Controllers(shape)), nil
	}

	servers, err := ensemble.Plan(shape)
	if err != nil {
		return settings{}, err
	}
	// One of the brokers is the controller, so there are no other nodes.
	s := t.settingsWith(shape, serverconf.OnZooKeeper(shape.Config, servers.FailureTimeout), nil)
	ensemble.AddTo(&s.report, servers)
	return s, nil
}

func confOnKRaft(shape harness.Shape) serverconf.Conf {
	conf := serverconf.OnKRaft(shape.Config)
	conf.KeepLogsQuiet()
	if !shape.Config.Kafka.OwnTimers {
		conf.SetTimers(serverconf.RealBrokerTimers(shape.Config.FailureTimeout))
	}
	if objection := serverconf.RealBrokerObjection(conf.BrokerTimeout()); objection != "" {
		conf.Warnings = append(conf.Warnings, objection)
	}
	return conf
}

func (t Target) settingsWith(shape harness.Shape, conf serverconf.Conf, controllers []launch.NodeConfig) settings {
	cfg := launch.Config{
		Nodes:      append(controllers, brokersOf(shape)...),
		Heap:       cmp.Or(shape.Config.Kafka.Heap, fmt.Sprintf("%dm", heapBytes(shape)>>20)),
		Frugal:     true,
		Properties: conf.Properties,
		Loggers:    logline.Loggers(),
	}
	cfg.Program, cfg.Home = t.Program(shape.Config)

	report := backend.Report{
		FailureTimeout: conf.BrokerTimeout(),
		Settings:       cfg.Describe(shape),
		Warnings:       conf.Warnings,
		MemoryBytes:    cfg.MemoryBytes(),
		DiskBytes:      diskBytes(shape),
	}
	return settings{conf: conf, launch: cfg, report: report}
}

func brokersOf(shape harness.Shape) []launch.NodeConfig {
	var nodes []launch.NodeConfig
	for _, b := range shape.Brokers {
		node := launch.NodeConfig{ID: b.ID, Roles: []spec.Role{spec.RoleBroker}, Zone: b.Rack}
		if b.Rack != "" {
			node.Properties = map[string]string{"broker.rack": b.Rack}
		}
		nodes = append(nodes, node)
	}
	return nodes
}
