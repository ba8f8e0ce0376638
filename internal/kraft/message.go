package kraft

import "time"

// Nobody is the id that stands for no node.
const Nobody int32 = -1

// A Kind is one of the protocol's five requests.
type Kind string

// The requests, by Kafka's names.
const (
	Vote          Kind = "Vote"
	BeginEpoch    Kind = "BeginQuorumEpoch"
	EndEpoch      Kind = "EndQuorumEpoch"
	Fetch         Kind = "Fetch"
	FetchSnapshot Kind = "FetchSnapshot"
)

// A Request has the fields of all kinds of request.
type Request struct {
	Kind     Kind
	From, To int32
	Epoch    int32
	// Tag is for the driver's own use, to match an answer with its request.
	Tag uint64

	// Last is the end of the sender's log in a Vote or a Fetch, and the end of the snapshot in a FetchSnapshot.
	Last Point
	// PreVote says that a Vote only asks whether the sender could win.
	PreVote bool
	// Successors, in an EndQuorumEpoch, are the voters that should start an election, the first one first.
	Successors []int32
	// HighWatermark, in a Fetch, is the fetcher's own.
	HighWatermark int64
	// Wait is how long the leader may hold a Fetch for which it has neither records nor a higher watermark.
	Wait time.Duration
	// Position, in a FetchSnapshot, is how many bytes of the snapshot the fetcher has.
	Position int64
}

// A Code is one of Kafka's error codes.
type Code int16

// The codes that the protocol uses.
const (
	OK               Code = 0
	NotLeader        Code = 6
	InvalidRequest   Code = 42
	FencedEpoch      Code = 74 // The request's epoch is older than the receiver's.
	UnknownEpoch     Code = 75 // The request's epoch is newer than the receiver's.
	SnapshotNotFound Code = 98
)

// A Reply has the fields of the replies to all kinds of request.
type Reply struct {
	Code Code
	// Epoch and Leader are what the sender knows. Every reply has them, also one with an error.
	Epoch, Leader int32
	// Granted answers a Vote.
	Granted bool

	// HighWatermark is -1 until the leader has committed a record of its own epoch.
	HighWatermark int64

	// A Fetch is answered with one of the next three fields.

	// Batches follow the fetcher's last record.
	Batches []Batch
	// Diverging is the end of the last epoch that the two logs may share. The fetcher must cut its log.
	Diverging *Point
	// Snapshot is the end of the snapshot that the fetcher must get before it can fetch records.
	Snapshot *Point

	// Bytes answer a FetchSnapshot. They are the piece of the snapshot at the request's position.
	Bytes []byte
	// Size is that of the whole snapshot.
	Size int64
}

// An Answer is a reply that is ready to go out, with the request that it answers.
type Answer struct {
	Request Request
	Reply   Reply
}

// WantsBatches says that the driver must add to the reply the records after Request.Last, if there are any.
func (a Answer) WantsBatches() bool {
	return a.Request.Kind == Fetch && a.Reply.Code == OK && a.Reply.Diverging == nil && a.Reply.Snapshot == nil
}

// WantsBytes says that the driver must add to the reply a piece of the snapshot, and the snapshot's size.
func (a Answer) WantsBytes() bool { return a.Request.Kind == FetchSnapshot && a.Reply.Code == OK }

// A SnapshotPiece is part of the leader's snapshot. Once the last piece has come, the snapshot replaces the whole log.
type SnapshotPiece struct {
	Snapshot Point
	Position int64
	Bytes    []byte
	Last     bool
}

// Ready is what a node wants done, in the order of the fields.
// Election, Truncate and Piece must be durable before anything is sent.
type Ready struct {
	// Err says that the node has met something that the protocol rules out, and must stop.
	Err error
	// Election is the state to save.
	Election *ElectionState
	// Truncate is the offset to cut the log to.
	Truncate *int64
	// Piece is to be added to the snapshot that is being fetched.
	Piece *SnapshotPiece
	// Append is written now, and may be synced later: see [Node.Synced].
	Append   []Batch
	Answers  []Answer
	Requests []Request
}
