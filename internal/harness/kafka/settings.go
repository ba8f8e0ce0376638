package kafka

import (
	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/logline"
	"github.com/kctl/kctl/internal/harness/kafka/serverconf"
	"github.com/kctl/kctl/internal/harness/kafka/standin"
	"github.com/kctl/kctl/internal/input/serverprops"
)

// settings is what Kafka is given for a shape.
type settings struct {
	shape harness.Shape
}

// elrFeature is turned off, since kctl's own controller keeps no eligible leader replicas.
const elrFeature = "eligible.leader.replicas.version"

func (s settings) conf() serverconf.Conf {
	conf := serverconf.OnKRaft(s.shape.Config)
	if !s.shape.Config.Kafka.OwnTimers {
		// kctl's own controller does not linger either.
		conf.SetTimers(map[string]string{serverprops.Linger: "0"})
	}
	return conf
}

// launchConfig has a heap of about twice what a controller keeps alive, which leaves the collector room.
func (s settings) launchConfig() launch.Config {
	cfg := launch.Config{
		Nodes:      launch.Controllers(s.shape),
		Heap:       launch.Heap(s.shape, 1536),
		Properties: s.conf().Properties,
		Loggers:    logline.Loggers(),
	}
	cfg.Program, cfg.Home = serverconf.KRaftProgram(s.shape.Config)
	if !serverconf.KRaftIsBefore4(s.shape.Config) {
		cfg.FormatArgs = []string{"--feature", elrFeature + "=0"}
	}
	return cfg
}

// logPerReplica and emptyLogs estimate a controller's files.
// Neither the metadata log nor the server's own is trimmed, and each trial adds to them.
const (
	logPerReplica = 2 << 10
	emptyLogs     = 32 << 20
)

func (s settings) report() backend.Report {
	conf := s.conf()
	cfg := s.launchConfig()
	r := backend.Report{
		FailureTimeout: conf.BrokerTimeout(),
		Settings:       cfg.Describe(s.shape),
		Warnings:       conf.Warnings,
		MemoryBytes:    cfg.MemoryBytes() + standin.MemoryBytes(s.shape),
		DiskBytes:      int64(len(cfg.Nodes)) * (emptyLogs + logPerReplica*int64(s.shape.Replicas)),
	}
	r.Settings[elrFeature] = "0"
	s.advise(&r)
	return r
}
