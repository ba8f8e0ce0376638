package etcd

import (
	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/internal/modes"
)

// A layout names a cluster's keys.
type layout struct {
	prefix string // what the user has given kctl; ends in '/'
	root   string // this cluster's place: the prefix itself, or a part of scratch()
}

// marker says which cluster owns the root.
func (l layout) marker() client.Range { return client.Key(l.root + "cluster") }

// epoch holds the last controller epoch, in decimal.
func (l layout) epoch() client.Range { return client.Key(l.root + "epoch") }

// controller holds a [controllerValue], and is attached to the controller's lease.
func (l layout) controller() client.Range { return client.Key(l.root + "controller") }

// fence holds a [fenceValue], and is attached to the controller's lease.
func (l layout) fence() client.Range { return client.Key(l.root + "fence") }

// members is the prefix of the brokers' keys, each of which is attached to a lease of its own.
func (l layout) members() string { return l.root + "members/" }

func (l layout) member(m backend.Member) client.Range {
	return client.Key(l.members() + modes.MemberName(m))
}

// space is the prefix of one kind of metadata.
func (l layout) space(s modes.Space) string { return l.root + string(s) + "/" }

// tail says where the log ends, in log mode.
func (l layout) tail() client.Range { return client.Key(l.space(modes.Heads) + modes.TailName) }

// scratch is the prefix under which the short-lived clusters of a bench have their roots.
func (l layout) scratch() string { return l.prefix + "scratch/" }

func (l layout) isScratch() bool { return l.root != l.prefix }

// where names the root in errors.
func (l layout) where() string { return "etcd prefix " + l.root }

// owned returns every key that the cluster may have written.
func (l layout) owned() []client.Range {
	ranges := []client.Range{l.marker(), l.epoch(), l.controller(), l.fence(), client.Prefix(l.members())}
	for _, s := range []modes.Space{modes.Data, modes.Log, modes.Snapshots, modes.Heads} {
		ranges = append(ranges, client.Prefix(l.space(s)))
	}
	return ranges
}

// mustBeEmpty returns the keys that must not exist before the cluster marks its root.
func (l layout) mustBeEmpty() []client.Range {
	all := client.Prefix(l.root)
	if l.isScratch() {
		return []client.Range{all}
	}
	// Scratch clusters may come and go beside a lasting one.
	scratch := client.Prefix(l.scratch())
	return []client.Range{
		{Key: all.Key, End: scratch.Key},
		{Key: scratch.End, End: all.End},
	}
}
