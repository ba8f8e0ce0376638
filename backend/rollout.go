package backend

import "time"

// A RolloutStep says where some of [Report.Timers] are set.
// An operator finishes a step on every process that it names before beginning the next step.
type RolloutStep struct {
	// Where names the processes and the place, as in "every ZooKeeper server, in zoo.cfg".
	Where string
	// Note has, in whole sentences, what else an operator must know, such as why the step comes when it does.
	Note string
	// Keys are the keys of Timers that this step sets.
	Keys []string
	// Prefix goes before each key, as "--" does before a flag.
	Prefix string
}

// Conditions are the delays that a cluster must ride out.
type Conditions struct {
	// Pause is the longest time for which any one process stops.
	Pause time.Duration
	// RoundTrip is the longest round trip between two hosts.
	RoundTrip time.Duration
}
