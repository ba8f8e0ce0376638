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

// A Request has the fields of all kinds.
type Request struct {
	Kind     Kind
	From, To int32
	Epoch    int32
	// Tag is the driver's, to match a reply that was held.
	Tag uint64

	// Last is the end of a candidate's or a fetcher's log, and for FetchSnapshot that of the snapshot.
	Last    Point
	PreVote bool
	// Successors stand in this order, after EndEpoch.
	Successors []int32
	// The leader holds a fetch for up to Wait, unless it has records or a higher watermark.
	HighWatermark int64
	Wait          time.Duration
	// Position is how many bytes of the snapshot the fetcher has.
	Position int64
}

// A Code is one of Kafka's errors.
type Code int16

// The codes that the protocol gives.
const (
	OK               Code = 0
	NotLeader        Code = 6
	InvalidRequest   Code = 42
	FencedEpoch      Code = 74 // the request's is older
	UnknownEpoch     Code = 75 // the request's is newer
	SnapshotNotFound Code = 98
)

// A Reply names the sender's epoch and leader, whatever else it says.
type Reply struct {
	Code          Code
	Epoch, Leader int32
	Granted       bool

	// HighWatermark is -1 until the leader has committed a record of its own epoch.
	HighWatermark int64
	// A fetch gets one of these three. Diverging is the end of the last epoch that the two logs may share.
	Diverging, Snapshot *Point
	Batches             []Batch

	// Bytes are the piece of a snapshot at the request's position, and Size is that of the whole.
	Bytes []byte
	Size  int64
}

// An Answer is a reply that is ready to go out.
type Answer struct {
	Request Request
	Reply   Reply
}

// WantsBatches says that the driver must add the records that follow the request's last, if there are any.
func (a Answer) WantsBatches() bool {
	return a.Request.Kind == Fetch && a.Reply.Code == OK && a.Reply.Diverging == nil && a.Reply.Snapshot == nil
}

// WantsBytes says that the driver must add the piece of the snapshot, and its size.
func (a Answer) WantsBytes() bool { return a.Request.Kind == FetchSnapshot && a.Reply.Code == OK }

// A Piece is part of the leader's snapshot. With the last, that replaces the whole log.
type Piece struct {
	Snapshot Point
	Position int64
	Bytes    []byte
	Last     bool
}

// Ready is what a node wants done, in the order of the fields. All but Append must be durable before anything is sent.
type Ready struct {
	// Err says that the node has met what the protocol rules out, and must stop.
	Err    error
	Ballot *Ballot
	// Truncate is the offset to cut the log to.
	Truncate *int64
	Piece    *Piece
	// Append is written now and synced at leisure: see [Node.Synced].
	Append   []Batch
	Answers  []Answer
	Requests []Request
}
