package bench

// This file tells what became of the user's server.properties.

import (
	"maps"
	"slices"
	"strings"

	"github.com/kctl/kctl/internal/input/serverprops"
)

// Properties says what real Kafka took from a server.properties of the user's.
type Properties struct {
	File string `json:"file"`
	// Sides has "ZooKeeper", "KRaft" or both.
	Sides []string          `json:"sides"`
	Taken map[string]string `json:"taken"`
	// Ignored has the other keys, and none of their values.
	Ignored []string `json:"ignored"`
}

// describeProperties leaves out a side that no target is on.
func (p *plan) describeProperties() []Properties {
	var all []Properties
	for _, side := range []serverprops.Side{serverprops.ZooKeeper, serverprops.KRaft} {
		file, given := p.cfg.Kafka.Files[side]
		if given && p.runsOn(side) {
			sides := []string{string(side)}
			all = append(all, Properties{File: file.Name, Sides: sides, Taken: file.Taken, Ignored: file.Ignored})
		}
	}
	if len(all) == 2 && p.cfg.Kafka.KRaftProperties == "" {
		return []Properties{forBothSides(all[0], all[1])}
	}
	return all
}

// forBothSides joins what two sides took from one file.
func forBothSides(first, second Properties) Properties {
	both := Properties{File: first.File, Sides: slices.Concat(first.Sides, second.Sides), Taken: maps.Clone(first.Taken)}
	maps.Copy(both.Taken, second.Taken)
	for _, key := range first.Ignored {
		if _, taken := both.Taken[key]; !taken {
			both.Ignored = append(both.Ignored, key)
		}
	}
	return both
}

// runsOn goes by the store, which is part of Kafka only on KRaft.
func (p *plan) runsOn(side serverprops.Side) bool {
	return slices.ContainsFunc(p.cells, func(c cell) bool {
		return isKafka(c.target) && c.needs.Embedded == (side == serverprops.KRaft)
	})
}

// tellOfProperties lists the ignored keys before the run, when a misspelt one can still be mended.
func (p *plan) tellOfProperties(opts Options) {
	for _, file := range p.describeProperties() {
		if len(file.Ignored) > 0 {
			opts.Warn(file.File + ": these keys are ignored: " + strings.Join(file.Ignored, ", "))
		}
	}
}

func (p *plan) warnOfUnusedProperties() {
	kafka := p.cfg.Kafka
	if kafka.KRaftProperties != "" && !p.runsOn(serverprops.KRaft) {
		p.warnOfKey("kafka.kraft_properties", "has no effect, since no target is Kafka on KRaft")
	}
	servesKRaft := kafka.KRaftProperties == "" && p.runsOn(serverprops.KRaft)
	if kafka.Properties != "" && !p.runsOn(serverprops.ZooKeeper) && !servesKRaft {
		p.warnOfKey("kafka.properties", "has no effect, since no target is Kafka on ZooKeeper")
	}
}
