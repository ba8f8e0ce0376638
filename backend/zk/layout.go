package zk

import (
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/zk/internal/client"
)

// A chroot may have only children with these names.
const (
	clusterName   = "cluster"  // the root of a lasting cluster
	scratchPrefix = "scratch-" // with a cluster id, the root of a bench's short-lived cluster
)

func isKctls(childOfChroot string) bool {
	return childOfChroot == clusterName || strings.HasPrefix(childOfChroot, scratchPrefix)
}

// A layout names one cluster's znodes.
type layout struct {
	chroot     string
	root       string // holds the marker; all else lies below it
	controller string // ephemeral; holds a [controllerValue]
	epoch      string // holds the last controller epoch, in decimal
	members    string // has an ephemeral child for each live broker

	// buckets are the parents of each space's keys. The keys are spread over them because ZooKeeper lists
	// children in one reply, which its own tools refuse above 1 MB.
	buckets map[modes.Space][]string
	acl     []zk.ACL
}

func newLayout(chroot string, c backend.Config, acl []zk.ACL) layout {
	root := chroot + "/" + clusterName
	if c.Scratch {
		root = chroot + "/" + scratchPrefix + c.ClusterID
	}
	l := layout{
		chroot:     chroot,
		root:       root,
		controller: root + "/controller",
		epoch:      root + "/controller_epoch",
		members:    root + "/members",
		buckets:    map[modes.Space][]string{},
		acl:        acl,
	}

	bucketCounts := map[modes.Space]int{modes.Data: 256, modes.Log: 16, modes.Snapshots: 1, modes.Heads: 1}
	for space, count := range bucketCounts {
		for i := range count {
			l.buckets[space] = append(l.buckets[space], fmt.Sprintf("%s/%02x", l.space(space), i))
		}
	}
	return l
}

// space is the parent of the buckets of one kind of metadata.
func (l layout) space(s modes.Space) string { return l.root + "/" + string(s) }

func (l layout) key(space modes.Space, name string) string {
	buckets := l.buckets[space]
	bucket := buckets[xxhash.Sum64String(name)%uint64(len(buckets))]
	return bucket + "/" + name
}

// tail says where the log ends, in log mode.
func (l layout) tail() string { return l.key(modes.Heads, modes.TailName) }

func (l layout) member(m backend.Member) string { return l.members + "/" + modes.MemberName(m) }

func (l layout) create(path string, data []byte) *zk.CreateRequest {
	return &zk.CreateRequest{Path: path, Data: data, Acl: l.acl, Flags: zk.FlagPersistent}
}

func (l layout) createEphemeral(path string, data []byte) *zk.CreateRequest {
	return &zk.CreateRequest{Path: path, Data: data, Acl: l.acl, Flags: zk.FlagEphemeral}
}

// createAll returns the multi that creates the root with its marker, and every znode that a new cluster has.
func (l layout) createAll(marker []byte) client.Multi {
	multi := client.Multi{
		l.create(l.root, marker),
		l.create(l.epoch, []byte("0")),
		l.create(l.members, nil),
	}
	for space, buckets := range l.buckets {
		multi = append(multi, l.create(l.space(space), nil))
		for _, bucket := range buckets {
			multi = append(multi, l.create(bucket, nil))
		}
	}
	return multi
}

// limits keep a multi well under jute.maxbuffer (1 MB), past which a server just hangs up.
func (l layout) limits() modes.Limits {
	// At worst a key takes two operations, each with its own headers and path.
	const framingBytes = 160
	return modes.Limits{
		Ops:     1000,
		Bytes:   backend.MaxChunkBytes,
		OpBytes: framingBytes + 2*len(l.root) + len(l.acl[0].ID),
		// This keeps each stage of the servers' pipeline busy. More would only delay the pings
		// of other sessions, which pass through the same queues.
		InFlight: 4,
		// This is half of what a follower in an ensemble of three takes before it throttles.
		Reads: 256,
	}
}
