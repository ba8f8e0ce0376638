package report

// This file says how the settings of real Kafka's targets differ, since they are compared all the same.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/input/serverprops"
)

// settingRows has a row for each setting in which the two sides of a move differ.
func (p pair) settingRows() [][]string {
	var rows [][]string
	add := func(name string, of func(bench.Target) string) {
		before, after := clean(of(p.first.about)), clean(of(p.second.about))
		if before != after {
			rows = append(rows, []string{clean(name), cmp.Or(before, "not set"), cmp.Or(after, "not set"), ""})
		}
	}

	add("Kafka's release", func(t bench.Target) string { return t.Settings["version"] })
	add("a broker's timeout", func(t bench.Target) string { return ifSet(t.FailureTimeoutMS, exactDuration) })
	add("the controller's timeout", func(t bench.Target) string { return ifSet(controllerTimeout(t), exactDuration) })
	for _, key := range usersKeys(p.first.group.scenario.setup.manifest) {
		add(key, func(t bench.Target) string { return t.Settings[key] })
	}
	return rows
}

func controllerTimeout(t bench.Target) float64 {
	return cmp.Or(t.ControllerTimeoutMS, t.FailureTimeoutMS)
}

// usersKeys lists those that were taken from the user's files, but for the timeouts, which have rows of their own.
func usersKeys(m bench.Manifest) []string {
	taken := map[string]string{}
	for _, file := range m.Properties {
		maps.Copy(taken, file.Taken)
	}
	delete(taken, serverprops.ZooKeeperSession)
	delete(taken, serverprops.BrokerSession)
	delete(taken, serverprops.FetchTimeout)
	return slices.Sorted(maps.Keys(taken))
}

// timersText is such as "at Kafka's stock timers".
func (m migration) timersText() string {
	p := m.pair(m.groups[0])
	before, after := p.first.timersText(), p.second.timersText()
	switch {
	case before != after:
		return "at " + before + " on ZooKeeper and " + after + " on KRaft"
	case p.first.about.OwnTimers:
		return "at " + before
	}
	return "at " + before + " on both sides; Kafka's stock timeouts differ"
}

func (c *cell) timersText() string {
	if !c.about.OwnTimers {
		return "a failure timeout of " + exactDuration(c.trials[0].FailureTimeoutMS)
	}
	side := serverprops.ZooKeeper
	if c.about.Embedded {
		side = serverprops.KRaft
	}
	for _, file := range c.group.scenario.setup.manifest.Properties {
		if slices.Contains(file.Sides, string(side)) {
			return "Kafka's defaults with " + clean(file.File)
		}
	}
	return "Kafka's stock timers"
}

// timeoutsLine is nil unless some target kept Kafka's own timers, which differ from target to target.
func (g *group) timeoutsLine() line {
	if !slices.ContainsFunc(g.cells, func(c *cell) bool { return c.about.OwnTimers }) {
		return nil
	}
	return g.linePerTarget("Timeouts", func(c *cell) string {
		broker, controller := c.about.FailureTimeoutMS, controllerTimeout(c.about)
		if broker == controller {
			return ifSet(broker, exactDuration)
		}
		return fmt.Sprintf("%s (%s for the controller)", exactDuration(broker), exactDuration(controller))
	})
}

// propertiesNotes say what became of each of the user's files.
func (s *summary) propertiesNotes() []string {
	var notes []string
	for _, r := range s.runs {
		for _, file := range r.manifest.Properties {
			notes = appendNew(notes, propertiesText(file))
		}
	}
	return notes
}

func propertiesText(file bench.Properties) string {
	var taken []string
	for _, key := range slices.Sorted(maps.Keys(file.Taken)) {
		taken = append(taken, key+"="+file.Taken[key])
	}
	listed := func(items []string) string { return cmp.Or(strings.Join(items, ", "), "nothing") }
	return clean(fmt.Sprintf("Taken from %s for %s: %s. Ignored: %s.",
		file.File, andList(file.Sides), listed(taken), listed(file.Ignored)))
}
