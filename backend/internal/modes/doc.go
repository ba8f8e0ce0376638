// Package modes holds the ways of storing metadata that etcd, ZooKeeper and every store of package kv share.
//
// The modes batched and classic keep a key for each partition, and are called the key modes here.
// The mode log appends packed records, and takes snapshots.
//
// A backend supplies reads ([Store]) and fenced writes ([Term]), and keeps elections and liveness to itself.
// It calls this package as follows:
//
//	Describe:  Modes, Options, TLSOptions
//	Configure: Configure, ClientTLS
//	Ready:     NewMarker, CheckMarker
//	Open:      LoadKnownMarker and its Verify; Open, if the node has a State
//	Campaign:  Replica.WhileUsable around the election; Replica.Err and Replica.Lead after it
//	Term:      Writer.Load, Writer.Commit, NewMemberFeed; Writer.Close in Resign
//	Close:     Replica.Close
//	Read:      Read
//
// Start with store.go, which is the contract, and writer.go, which is one term's Load and Commit. Then read
// keys.go or log.go for a mode, and fence.go for how a write is retried safely. Only kafka.go imitates
// Kafka's ZooKeeper controller.
package modes
