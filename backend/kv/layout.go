package kv

import (
	"crypto/rand"
	"fmt"

	"github.com/kctl/kctl/backend/internal/modes"
)

// The keys of a cluster's place. The marker's format is also the version of this layout.
const (
	// markerKey says which cluster owns the place.
	markerKey = "cluster"
	// leaseKey holds a [leaseValue]. The controller keeps rewriting it, and candidates watch it.
	leaseKey = Watched + "lease"
	// controllerKey holds the same, but changes only when a term begins or is resigned. Brokers watch it.
	controllerKey = Watched + "controller"
	// presencePrefix has a key for each process that has brokers, which lists them. The process keeps rewriting it.
	presencePrefix = Watched + "brokers/"
	// rosterKey is written whenever such a key is created, so that the controller looks for it.
	rosterKey = Watched + "roster"
)

// fenceKey names one of [MaxInFlight] keys on whose version the writes of metadata depend. Each write in flight
// has one to itself, since stores let writes that test the same key wait for each other, or fail.
func fenceKey(index int) string { return fmt.Sprint("fence/", index) }

// contactKey is what a node writes to learn that a new connection can write.
func contactKey(node int32) string { return fmt.Sprint("contact/", node) }

func newPresenceKey(node int32) string { return fmt.Sprint(presencePrefix, node, "_", rand.Text()) }

// spacePrefix begins the keys of one kind of metadata.
func spacePrefix(space modes.Space) string {
	if space == modes.Heads {
		return Watched + string(space) + "/" // Standbys watch the log's tail.
	}
	return string(space) + "/"
}

func tailKey() string { return spacePrefix(modes.Heads) + modes.TailName }

// anyValue is for a key of which only the version matters.
func anyValue() []byte { return []byte{1} }
