// Package zk runs kctl's controller on Apache ZooKeeper: a local ensemble of real JVMs, or the user's own.
//
// As in Kafka, a candidate wins by one multi that creates an ephemeral controller znode and raises the epoch
// znode. Every write is a multi that first checks the epoch znode's version, so ZooKeeper itself refuses a
// deposed controller. A broker is alive for as long as its ephemeral znode is.
//
// Read the source in this order. Package etcd has files of the same names:
//
//	layout.go       the znodes
//	election.go     how a node becomes the controller, and how others learn of it
//	term.go         the controller's fenced writes
//	members.go      the liveness of brokers
//	data.go         reads of the metadata
//	marker.go       how a cluster knows that a chroot is its own
//	coordinator.go  one node's connection, which ties these together
//
// The sessions, reconnecting and retries are in internal/client, and the running of local servers in internal/local.
package zk
