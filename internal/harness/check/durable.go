package check

import (
	"fmt"
	"slices"
)

// checkDurable finds an acknowledged change that the store lacks at the end, and that no other
// change can have replaced. stored returns what the store holds under a name.
func checkDurable(ops []operation, stored func(name string) topic) error {
	changes := map[string][]operation{} // those that may have landed, by topic id
	for _, op := range ops {
		if op.Verb != read && (op.Outcome == succeeded || op.Outcome == unknown) {
			changes[op.Topic.ID] = append(changes[op.Topic.ID], op)
		}
	}
	for _, op := range ops {
		if op.Verb == read || op.Outcome != succeeded {
			continue
		}
		if t := stored(op.Name); !survives(op, t, changes[op.Topic.ID]) {
			return fmt.Errorf("client %d was told %q, but the store ends with %s", op.Client, op, t)
		}
	}
	return nil
}

func survives(op operation, t topic, changes []operation) bool {
	switch {
	case op.Verb == remove:
		return t.ID != op.Topic.ID
	case t.ID != op.Topic.ID:
		return slices.ContainsFunc(changes, func(other operation) bool { return other.Verb == remove })
	case op.Verb == setConfig || op.Verb == appendItem:
		stored := items(t.Config)
		replacesIt := func(other operation) bool {
			mayBeLater := other.Outcome == unknown || other.Return > op.Call
			return other.Verb == setConfig && mayBeLater && slices.Contains(stored, other.Topic.Config)
		}
		return slices.Contains(stored, op.Topic.Config) || slices.ContainsFunc(changes, replacesIt)
	}
	return t.Partitions >= op.Topic.Partitions
}
