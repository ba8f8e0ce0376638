// Package kv makes a whole [backend.Driver] from a store that can read, scan and write on a condition.
//
// A store's author implements [Conn], describes the store in a [Spec], and tests both with package kvtest.
// This package adds the election and its epoch, fencing, liveness, the modes batched, classic and log,
// timeouts and reconnection, and the options for TLS and a login.
//
// The store needs no leases. A controller or a broker's process is alive for as long as it keeps rewriting a key,
// and whoever watches that key times its silence on their own clock. No clock decides what is safe: taking
// over and expiring a broker are writes on the condition that the key is still unchanged.
//
// To see how it works, read the source in this order:
//
//	conn.go, spec.go  what a store supplies
//	layout.go         the keys
//	election.go       how a node becomes the controller, and how others learn of it
//	lease.go          how it stays the controller
//	term.go           its fenced writes
//	presence.go       how a process keeps its brokers alive
//	roster.go         how the controller sees them die
//	link.go           timeouts and reconnection
package kv
