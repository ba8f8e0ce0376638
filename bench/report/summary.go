package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kctl/kctl/bench"
)

// A summary is runs sorted into cells. Every name and warning in it has been through clean.
type summary struct {
	runs      []*run
	setups    []*setup
	targets   []*target   // in the manifests' order, then the trials'
	scenarios []*scenario // in the order in which they first ran
	warnings  []string
}

type targetKey struct{ backend, mode string }

func keyOf(t bench.Target) targetKey { return targetKey{t.Backend, t.Mode} }

func (k targetKey) String() string { return strings.TrimSuffix(k.backend+":"+k.mode, ":") }

func nameOf(t bench.Target) string { return clean(cmp.Or(t.Name, keyOf(t).String())) }

type target struct {
	key   targetKey
	name  string
	index int // its place in the summary, which sets its colour
}

// A scenario is the trials of one fault under one setup.
type scenario struct {
	name     string
	setup    *setup
	settings string // what tells it from others of its name
	apart    string // the same without the round trip
	// onAxis says that its run had other failure timeouts too.
	timeoutMS float64
	onAxis    bool
	network   network
	measured  bench.Delays
	groups    []*group // by rising size
}

// A shape is the size and layout of a cluster.
type shape struct {
	Partitions int `json:"partitions"`
	Topics     int `json:"topics"`
	Replicas   int `json:"replicas"`
	Brokers    int `json:"brokers"`
	// Packed is the number of broker processes where brokers shared them, or else 0.
	Packed int `json:"broker_processes,omitempty"`
}

// A group is the cells that can be compared: one scenario on one shape.
type group struct {
	scenario *scenario
	shape    shape
	size     string  // as much of the shape as tells it from the scenario's others
	cells    []*cell // in the targets' order
	// ranking is by recovery, and byTotal with detection.
	ranking, byTotal ranking
}

type cell struct {
	group  *group
	target *target
	about  bench.Target
	// Of the trials that passed, verified has those that recovered, and stuck the others.
	trials, verified, stuck []bench.Trial
	// Some cluster of the cell had an unplanned election or expiry, or was not watched for them throughout.
	unplanned, uncounted bool
	merged               []string // phases that could not be told apart; the last holds their sum
	recovery             estimate
}

func shapeOf(t bench.Trial) shape {
	s := shape{Partitions: t.Partitions, Topics: t.Topics, Replicas: t.Replicas, Brokers: t.Brokers}
	if t.BrokerProcesses < t.Brokers {
		s.Packed = t.BrokerProcesses
	}
	return s
}

func (s shape) compare(o shape) int {
	return cmp.Or(cmp.Compare(s.Partitions, o.Partitions), cmp.Compare(s.Brokers, o.Brokers),
		cmp.Compare(s.Topics, o.Topics), cmp.Compare(s.Replicas, o.Replicas), cmp.Compare(s.Packed, o.Packed))
}

// layout describes the brokers and replicas.
func (s shape) layout() []string {
	var parts []string
	if s.Packed > 0 {
		parts = append(parts, plural(s.Brokers, "broker")+" packed into "+plural(s.Packed, "process"))
	} else if s.Brokers > 0 {
		parts = append(parts, plural(s.Brokers, "broker"))
	}
	if s.Replicas > 0 {
		parts = append(parts, plural(s.Replicas, "replica"))
	}
	return parts
}

func (s shape) String() string {
	size := plural(s.Partitions, "partition")
	if s.Topics > 0 {
		size += " in " + plural(s.Topics, "topic")
	}
	return strings.Join(append([]string{size}, s.layout()...), ", ")
}

func (sc *scenario) String() string {
	return sc.name + ifSet(sc.settings, func(s string) string { return " (" + s + ")" })
}

func (g *group) title() string { return g.scenario.String() + ": " + g.shape.String() }

func (c *cell) String() string {
	return fmt.Sprintf("%s on %s at %s", c.group.scenario, c.target.name, c.group.size)
}

func (c *cell) failed() int { return len(c.trials) - len(c.verified) - len(c.stuck) }

func (c *cell) flagged() bool {
	return slices.ContainsFunc(c.trials, func(t bench.Trial) bool { return len(t.Flags) > 0 })
}

// folded reports whether a phase's time is counted under a later one.
func (c *cell) folded(p phase) bool {
	i := slices.Index(c.merged, p.name)
	return i >= 0 && i < len(c.merged)-1
}

// passed reports whether a trial's times can be used.
func passed(t bench.Trial) bool { return t.Verified && t.Error == "" }

func summarize(all ...*bench.Results) *summary {
	s := &summary{}
	for _, results := range all {
		for _, r := range split(results) {
			s.addRun(r)
		}
	}
	for i, r := range s.runs {
		s.warnOfUnplanned(i+1, r)
		s.nameTargets(r)
		var before bench.Trial
		for _, t := range r.Trials {
			s.addTrial(r, before, t)
			before = t
		}
	}
	s.tellNetworksApart()
	for _, sc := range s.scenarios {
		slices.SortFunc(sc.groups, func(a, b *group) int { return a.shape.compare(b.shape) })
		for _, g := range sc.groups {
			g.size = sc.sizeOf(g)
			slices.SortFunc(g.cells, func(a, b *cell) int { return cmp.Compare(a.target.index, b.target.index) })
			for _, c := range g.cells {
				c.recovery = c.estimate(recoveryOf)
			}
			g.ranking, g.byTotal = rank(g.cells, recoveryOf), rank(g.cells, totalOf)
		}
	}
	return s
}

func (s *summary) warn(warnings ...string) {
	for _, w := range warnings {
		s.warnings = appendNew(s.warnings, clean(w))
	}
}

// nameTargets lists the targets that have trials.
func (s *summary) nameTargets(run *run) {
	var used []targetKey
	for _, t := range run.Trials {
		used = appendNew(used, targetKey{t.Backend, t.Mode})
	}
	listed := slices.Clone(run.Manifest.Targets)
	for _, key := range used {
		listed = append(listed, bench.Target{Backend: key.backend, Mode: key.mode})
	}
	for _, t := range listed {
		key, name := keyOf(t), nameOf(t)
		if !slices.Contains(used, key) || s.target(key) != nil {
			continue
		}
		if slices.ContainsFunc(s.targets, func(o *target) bool { return o.name == name }) {
			name = clean(key.String())
		}
		s.targets = append(s.targets, &target{key: key, name: name, index: len(s.targets)})
	}
}

func (s *summary) target(key targetKey) *target {
	if i := slices.IndexFunc(s.targets, func(t *target) bool { return t.key == key }); i >= 0 {
		return s.targets[i]
	}
	return nil
}

func (s *summary) addTrial(r *run, before, t bench.Trial) {
	name, shape, target, label := clean(t.Scenario), shapeOf(t), s.target(targetKey{t.Backend, t.Mode}), r.setup.label
	onAxis := t.FailureTimeoutMS != r.Manifest.FailureTimeoutMS
	if onAxis {
		label = append(slices.Clip(label), "failure timeout "+exactly(t.FailureTimeoutMS))
	}
	fresh := scenario{name: name, setup: r.setup, timeoutMS: t.FailureTimeoutMS, onAxis: onAxis, settings: strings.Join(label, ", ")}
	if fresh.network, fresh.measured = networkOf(r.Manifest, t); fresh.network.name != "" {
		fresh.apart = fresh.settings + fresh.network.apart()
		fresh.settings = strings.Join(append([]string{fresh.network.label()}, label...), ", ")
	}
	sc := findOrAdd(&s.scenarios, func(sc *scenario) bool {
		return sc.name == name && sc.setup == r.setup && sc.settings == fresh.settings && sc.network == fresh.network
	}, fresh)
	g := findOrAdd(&sc.groups, func(g *group) bool { return g.shape == shape }, group{scenario: sc, shape: shape})
	c := findOrAdd(&g.cells, func(c *cell) bool { return c.target == target }, cell{group: g, target: target})

	c.about, _ = about(r.Manifest, target.key, t.Partitions, t.FailureTimeoutMS)
	counted := c.about.Unplanned != nil
	c.uncounted = c.uncounted || !counted || cutShort(r.Manifest)
	c.unplanned = c.unplanned || counted && *c.about.Unplanned != bench.Unplanned{}
	t.Flags = slices.Concat(t.Flags, epochSigns(before, t, counted))
	c.trials = append(c.trials, t)
	if passed(t) && t.Stuck() {
		c.stuck = append(c.stuck, t)
	} else if passed(t) {
		c.verified = append(c.verified, t)
		for _, name := range t.MergedPhases {
			c.merged = appendNew(c.merged, clean(name))
		}
	}
}

func findOrAdd[T any](list *[]*T, match func(*T) bool, fresh T) *T {
	if i := slices.IndexFunc(*list, match); i >= 0 {
		return (*list)[i]
	}
	*list = append(*list, &fresh)
	return &fresh
}

func (sc *scenario) sizeOf(g *group) string {
	if slices.ContainsFunc(sc.groups, func(o *group) bool { return o != g && o.shape.Partitions == g.shape.Partitions }) {
		return g.shape.String()
	}
	return plural(g.shape.Partitions, "partition")
}

func (s *summary) groups() []*group {
	var all []*group
	for _, sc := range s.scenarios {
		all = append(all, sc.groups...)
	}
	return all
}

func (s *summary) cells() []*cell {
	var all []*cell
	for _, g := range s.groups() {
		all = append(all, g.cells...)
	}
	return all
}
