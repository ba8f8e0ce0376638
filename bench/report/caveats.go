package report

import (
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
)

// describeTargets says what the targets of some cells are, so that no table passes for a measurement of Kafka.
func describeTargets(cells []*cell) string {
	var wholes, standIns, own []string
	for _, c := range cells {
		name := " (" + c.target.name + ")"
		switch {
		case c.isWhole():
			wholes = appendNew(wholes, c.describeSide()+name)
		case c.hasStandIns():
			standIns = appendNew(standIns, c.describeSide()+name)
		default:
			own = appendNew(own, c.describeDesign()+name)
		}
	}

	var sentences []string
	if len(wholes) > 0 {
		sentences = append(sentences, "whole Kafka clusters "+andList(wholes)+", with real brokers.")
	}
	if len(standIns) > 0 {
		sentences = append(sentences, "Kafka's real controller "+andList(standIns)+
			", with stand-in brokers that keep no messages: the times are the controller's share.")
	}
	if len(own) > 0 {
		sentences = append(sentences, "kctl's own controller, not Kafka's, with "+andList(own)+".")
	}
	return strings.Join(append([]string{strings.Join(sentences, " Otherwise ")}, storeCaveats(cells)...), " ")
}

// storeCaveats returns what the stores say of all their figures.
func storeCaveats(cells []*cell) []string {
	var all []string
	for _, c := range cells {
		all = appendNew(all, c.caveatsOfStore("")...)
	}
	return all
}

// caveatsOfStore returns those about one scenario alone, or for "" those about all.
func (c *cell) caveatsOfStore(scenario string) []string {
	var texts []string
	for _, caveat := range c.about.Caveats {
		if caveat.Scenario == scenario {
			texts = append(texts, clean(caveat.Text))
		}
	}
	return texts
}

func (c *cell) isKafkaOnZooKeeper() bool {
	return c.target.key == kafkaZK || c.target.key == kafkaZKWhole
}

func (c *cell) describeSide() string {
	if c.isKafkaOnZooKeeper() {
		return "on ZooKeeper"
	}
	return "on KRaft"
}

// How a sentence speaks of each design.
var modePhrases = map[string]string{
	classicMode: "a write per partition to",
	batchedMode: "batched writes to",
	logMode:     "a KRaft-style log on",
}

// describeDesign says how and where kctl's controller kept its metadata.
// Of a backend that has no title, or a design of its own, only the name is known.
func (c *cell) describeDesign() string {
	key := c.target.key
	store := clean(c.about.Title)
	how := modePhrases[key.mode]
	if store == "" || how == "" {
		store = "backend " + clean(key.String())
		how = "its metadata in"
	}

	if c.about.External {
		size := "unknown size"
		if c.about.StoreMembers != 0 {
			size = plural(c.about.StoreMembers, "member")
		}
		store = "an external " + store + " of " + size
	}
	return how + " " + store
}

// losesController reports whether a built-in scenario takes the active controller away.
func losesController(scenario string) bool {
	return slices.Contains([]string{"failover", "store-failover", "zombie", "double", "isolate", "zone"}, scenario)
}

// caveats says what the figures of some cells do not show, and where the method treats targets differently.
func caveats(cells []*cell) []string {
	var all []string
	for _, c := range cells {
		all = appendNew(all, c.caveats()...)
	}
	return withoutEmpty(append(all,
		livenessCaveat(cells), noElectionCaveat(cells), embeddedStoreCaveat(cells), leftOutCaveat(cells)))
}

func (c *cell) caveats() []string {
	key := c.target.key
	scenario := c.group.scenario.name

	var all []string
	if c.timesIncludeSSH() {
		all = append(all, "Clients' requests, starts, and the first write after a failover of kafka "+
			"come from kctl's own machine, so their times include the way through ssh.")
	}
	if c.isWhole() && c.group.scenario.network.isOwnHosts() {
		all = append(all, "A whole cluster is watched, and its producers run, on kctl's own machine, "+
			"so its times include the way through ssh.")
	}
	all = append(all, c.group.electionCaveat(), keyToGap([]*cell{c}))
	all = append(all, c.caveatsOfStore(scenario)...)
	if key == kafkaZK && c.hadClients() {
		all = append(all, "On kafka:zk a client's write is a block of producer ids, "+
			"since a topic's config would not pass through the controller.")
	}
	isModel := c.about.ModelOf == backend.KafkaOnZooKeeper
	if isModel {
		all = append(all, c.target.name+" is a model of Kafka's ZooKeeper controller. "+
			"No ratio here is what a Kafka migration gains.")
	}
	if losesController(scenario) && (key == kafkaZK || isModel) {
		all = append(all, "In Kafka on ZooKeeper the controller is also a broker: when it is lost, "+
			"the partitions that it led have no leader until its successor has loaded everything. "+
			"Here it holds no replicas, so that is left out.")
	}
	return all
}

// electionCaveat is empty unless the group's recovery can include a wait that is detection on other targets.
func (g *group) electionCaveat() string {
	return textIf(g.scenario.name == "link" || g.scenario.name == "stall",
		"In link and stall, a write that waits for a store's own election spends that time in commit. "+
			"Compare the totals there.")
}

// timesIncludeSSH reports whether some time of the cell covers a request from kctl's machine to the user's hosts.
func (c *cell) timesIncludeSSH() bool {
	sc := c.group.scenario
	if !sc.network.isOwnHosts() {
		return false
	}
	timesARequest := slices.Contains([]string{"create", "rolling", "restart"}, sc.name)
	return timesARequest || c.hadClients() || c.target.key == kafkaKRaft
}

// How a sentence speaks of each way of noticing a death.
var livenessPhrases = []struct {
	liveness backend.Liveness
	phrase   string
}{
	{backend.StoreLiveness, "the store's own sessions or leases"},
	{backend.VoterLiveness, "the voters' own election, with kctl's heartbeats for brokers,"},
	{backend.RenewedLiveness, "kctl's renewed keys, not the store's,"},
}

// livenessCaveat says whose mechanism the time of detection measures.
func livenessCaveat(cells []*cell) string {
	var clauses []string
	for _, kind := range livenessPhrases {
		if names := backendsOf(cells, func(c *cell) bool { return c.about.Liveness == kind.liveness }); len(names) > 0 {
			clauses = append(clauses, kind.phrase+" on "+andList(names))
		}
	}
	return textIf(len(clauses) > 0, "Liveness is "+strings.Join(clauses, "; ")+".")
}

func noElectionCaveat(cells []*cell) string {
	names := backendsOf(cells, func(c *cell) bool { return c.about.NoElection })
	return textIf(len(names) > 0, "The store of "+andList(names)+" has no election: it waits for its primary, "+
		"and is not ranked where that is lost.")
}

// backendsOf names each backend of the cells to keep, once.
func backendsOf(cells []*cell, keep func(*cell) bool) []string {
	var names []string
	for _, c := range filter(cells, keep) {
		names = appendNew(names, clean(c.target.key.backend))
	}
	return names
}

// embeddedStoreCaveat is empty unless the controllers of some targets are their own store, and those of others are not.
func embeddedStoreCaveat(cells []*cell) string {
	embedded := filter(cells, func(c *cell) bool { return c.about.Embedded })
	if len(embedded) == 0 || len(embedded) == len(cells) {
		return ""
	}
	var names []string
	for _, c := range embedded {
		names = appendNew(names, c.target.name)
	}
	return "Killing a controller of " + andList(names) + " also kills a member of its store. " +
		"The other stores lose one only in store-failover, restart and zone."
}

// leftOutOfWhole has no full stop.
const leftOutOfWhole = "large logs, heavy traffic, consumers, and a loss of power"

// leftOutOfBrokers says what the brokers of some cells did not have to do.
func leftOutOfBrokers(cells []*cell) string {
	wholes := len(filter(cells, (*cell).isWhole))
	switch wholes {
	case 0:
		return "Left out: message data and log recovery."
	case len(cells):
		return "Left out: " + leftOutOfWhole + "."
	}
	return "Left out: large logs, and except in whole clusters all message data and log recovery."
}

// leftOutCaveat speaks of the last network that was not emulated, if there is one.
func leftOutCaveat(cells []*cell) string {
	for _, c := range slices.Backward(cells) {
		n := c.group.scenario.network
		switch {
		case n.isLoopback():
			return leftOutOfBrokers(cells) + " So is the network between controllers and brokers."
		case n.isOwnHosts():
			return leftOutOfBrokers(cells)
		}
	}
	return leftOutOfBrokers(cells) + " An emulated network shares the machine's cores with all its hosts."
}
