package quorum

import (
	"context"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/admission"
)

// A Protocol is what a backend adds to this package: a replicated log and its files.
type Protocol interface {
	// Report is the backend's [backend.Store.Report].
	Report() backend.Report
	// Format puts the log's first files into a voter's new directory.
	Format(dir string, voter int32) error
	// Upgrade converts the log's files from format 1 to format 2. It changes nothing if any of them is damaged.
	Upgrade(dir string) error
	// Open starts the voter's log, and must call [Voter.OpenLogIdentity].
	// It returns a Log even with an error, so that the voter can close whatever has been opened.
	Open(*Voter) (Log, error)
}

// A Log is one voter's part in a protocol that elects a leader and replicates its entries.
// It raises [Voter.Changed] whenever its role changes.
type Log interface {
	// LeaderEpoch returns the epoch in which this voter is the leader, or 0 if it is not the leader.
	LeaderEpoch() uint64
	// Extent says how far the log reaches.
	Extent() Extent
	// Sync makes the log durable. It returns the voter's epoch and the log's end, which is zero for an empty log.
	Sync(context.Context) (epoch int64, end admission.Point, err error)
	// AwaitsLeader says that the voter is only waiting to hear from a leader, and is holding no election.
	AwaitsLeader() bool
	// StartElection makes this voter a candidate now.
	StartElection(context.Context) error
	// TransferLeadership has another voter start an election, which it should win.
	TransferLeadership(ctx context.Context, successor int32) error
	// NewTerm adds Load, Commit and Confirm to a term that has just begun.
	NewTerm(*Term) backend.Term
	// Close is called once the voter has stopped and its goroutines have ended, also on a Log that failed to open.
	Close() error
}

// Extent is how far a log reaches.
type Extent struct {
	Last      uint64
	Committed uint64
	// Empty says that no leader has added to the log.
	Empty bool
}
