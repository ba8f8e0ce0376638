package report

import (
	"cmp"
	"slices"
	"strings"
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
	text := strings.Join(sentences, " Otherwise ")

	if slices.ContainsFunc(cells, (*cell).compactsBetweenBursts) {
		text += " This etcd compacts only between bursts of writes, as no stock one does."
	}
	return text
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

func (c *cell) compactsBetweenBursts() bool {
	return strings.HasPrefix(c.about.Settings["compaction"], "after each burst")
}

// How a sentence speaks of the built-in backends and modes.
var (
	backendPhrases = map[string]string{
		"zk":    "ZooKeeper",
		"etcd":  "etcd",
		"raft":  "hashicorp/raft",
		"kraft": "kctl's voters of KRaft's protocol",
	}
	modePhrases = map[string]string{
		"classic": "a write per partition to",
		"batched": "batched writes to",
		"log":     "a KRaft-style log on",
	}
)

// describeDesign says how and where kctl's controller kept its metadata.
// Of a backend that is not built in, only the name is known.
func (c *cell) describeDesign() string {
	key := c.target.key
	store := backendPhrases[key.backend]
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
	return withoutEmpty(append(all, embeddedStoreCaveat(cells), leftOutCaveat(cells)))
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
	if scenario == "store-failover" && (key.backend == "zk" || c.isKafkaOnZooKeeper()) {
		all = append(all, c.syncLimitCaveat())
	}
	if key == kafkaZK && c.hadClients() {
		all = append(all, "On kafka:zk a client's write is a block of producer ids, "+
			"since a topic's config would not pass through the controller.")
	}
	if key == zkClassic {
		all = append(all, c.target.name+" is a model of Kafka's ZooKeeper controller. "+
			"No ratio here is what a Kafka migration gains.")
	}
	if losesController(scenario) && (key == kafkaZK || key == zkClassic) {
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

func (c *cell) syncLimitCaveat() string {
	text := "A killed ZooKeeper leader resets its connections, so its followers elect at once. " +
		"For one that goes silent, as it can in zone, they wait out syncLimit"
	if ticks := cmp.Or(c.about.Settings["syncLimit"], c.about.Settings["ensemble.syncLimit"]); ticks != "" {
		text += " (" + clean(ticks) + " ticks)"
	}
	return text + "."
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
