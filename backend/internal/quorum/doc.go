// Package quorum is the common part of the raft and kraft backends, whose controllers are themselves the store.
// It has everything but the replicated log, which each backend brings as a [Protocol].
//
// Each controller runs a [Voter], which has one listener and one directory. A voter is the active controller while it
// leads the log and its node campaigns (election.go). Brokers stay outside the quorum: they watch every voter to find
// the controller (observer.go), and send heartbeats to it (sessions.go, tracker.go).
//
// Raft and KRaft assume that a disk is never lost. Two checks guard against that loss: a voter with a new directory
// must be admitted before it votes (admission.go), and logs that were begun separately have different ids (logid.go).
package quorum
