// Package etcd is the backend that keeps metadata, the election and liveness in etcd:
// in local members that run etcd's embed package, or in the user's own cluster.
//
// A candidate holds a lease and watches the controller key. When that key goes, one txn takes it, raises the
// epoch and sets a fence key. Every write is a txn that compares the fence key, so etcd itself refuses a
// deposed controller. A broker is alive for as long as a key on its lease is.
//
// Read the source in this order. Package zk has files of the same names:
//
//	layout.go       the keys
//	election.go     how a node becomes the controller, and how others learn of it
//	term.go         the controller's fenced writes
//	members.go      the liveness of brokers
//	data.go         reads of the metadata
//	marker.go       how a cluster knows that a prefix is its own
//	coordinator.go  one node's connection, which ties these together
//
// The connections, retries and keep-alives are in internal/client, and the running of local members in internal/local.
package etcd
