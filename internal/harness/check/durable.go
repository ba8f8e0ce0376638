package check

import (
	"fmt"
	"slices"
)

// checkDurable finds an acknowledged change that the store lacks at the end, and that no other
// change can have replaced. stored returns what the store holds under a name.
func checkDurable(ops []operation, stored func(name string) topic) error {
	// This has the changes that may have landed, by the id of their topic.
	changes := map[string][]operation{}
	for _, op := range ops {
		if op.Verb != read && (op.Outcome == succeeded || op.Outcome == unknown) {
			changes[op.Topic.ID] = append(changes[op.Topic.ID], op)
		}
	}

	for _, op := range ops {
		if op.Verb == read || op.Outcome != succeeded {
			continue
		}
		final := stored(op.Name)
		if !isAccountedFor(op, final, changes[op.Topic.ID]) {
			return fmt.Errorf("client %d was told %q, but the store ends with %s", op.Client, op, final)
		}
	}
	return nil
}

// isAccountedFor says whether a change shows in what its name holds at the end, or may have been undone by
// another change to its topic.
func isAccountedFor(op operation, final topic, changes []operation) bool {
	topicIsGone := final.ID != op.Topic.ID
	if op.Verb == remove {
		return topicIsGone
	}
	if topicIsGone {
		return slices.ContainsFunc(changes, func(other operation) bool { return other.Verb == remove })
	}
	if op.Verb == create || op.Verb == grow {
		return final.Partitions >= op.Topic.Partitions
	}

	storedItems := items(final.Config)
	replacesIt := func(other operation) bool {
		mayBeLater := other.Outcome == unknown || other.Return > op.Call
		return other.Verb == setConfig && mayBeLater && slices.Contains(storedItems, other.Topic.Config)
	}
	return slices.Contains(storedItems, op.Topic.Config) || slices.ContainsFunc(changes, replacesIt)
}
