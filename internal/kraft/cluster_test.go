package kraft

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/admission"
)

const (
	ms           = time.Millisecond
	fetchTimeout = 200 * ms
	observerID   = 9
)

// A record is one entry of a simulated log. Every batch has one record.
type record struct {
	epoch  int32
	value  []byte
	digest uint64 // of the whole log up to and including this record
}

// A machine is a voter's disk, and its node while it runs.
type machine struct {
	id          int32
	incarnation int // rises with each power cut

	node             *Node // nil while the machine is down
	startedAt        time.Duration
	syncing          bool
	highestWatermark int64 // since the node started

	election       ElectionState
	snapshot, base Point
	records        []record // from offset 0; the records before base stand in for the snapshot
	synced         int      // how many records survive a power cut
	download       []byte   // the snapshot that is being fetched

	// Of the admission state, only the Record survives a power cut.
	admission admission.State
}

// end returns the point after the first length records.
func (m *machine) end(length int) Point {
	if length == 0 {
		return Point{}
	}
	return Point{Epoch: m.records[length-1].epoch, Offset: int64(length)}
}

// A message is a request on its way out, or on its way back with its reply.
type message struct {
	Request
	reply       *Reply
	incarnation int // of the request's sender
}

// A link is one direction between two nodes.
type link struct{ from, to int32 }

// link returns the way that the message is going.
func (msg message) link() link {
	if msg.reply != nil {
		return link{from: msg.To, to: msg.From}
	}
	return link{from: msg.From, to: msg.To}
}

// A cluster drives nodes as a real driver would, and checks the invariants after every step.
// How messages travel and when disks sync is left to a story or a simulation.
type cluster struct {
	now      time.Duration
	random   *rand.Rand
	machines []*machine
	cuts     map[link]bool
	bug      plantedBug

	send            func(message)
	needsSync       func(*machine)
	recordsPerFetch int // the most records in a reply

	unanswered map[uint64]message // by tag
	serial     uint64             // the last number that was used for a tag or a record

	// The invariants are checked against these.
	leaders   map[int32]int32  // by epoch
	digests   map[Point]uint64 // of every log that any replica has had
	committed []record

	// reached counts how often each path of interest was taken.
	reached map[string]int
}

func newCluster(seed uint64, voters int) *cluster {
	c := &cluster{
		random:          rand.New(rand.NewPCG(seed, 0)),
		cuts:            map[link]bool{},
		recordsPerFetch: 1,
		unanswered:      map[uint64]message{},
		leaders:         map[int32]int32{},
		digests:         map[Point]uint64{},
		reached:         map[string]int{},
	}
	for i := range int32(voters) {
		m := &machine{id: i + 1, election: UnattachedIn(0)}
		m.admission.Admitted = true
		c.machines = append(c.machines, m)
	}
	return c
}

func (c *cluster) machine(id int32) *machine { return c.machines[id-1] }

func (c *cluster) nextSerial() uint64 {
	c.serial++
	return c.serial
}

// newBatch returns a record that differs from every other.
func (c *cluster) newBatch() Batch { return Batch{Count: 1, Data: fmt.Append(nil, c.nextSerial())} }

// isolate cuts every link to and from a node.
func (c *cluster) isolate(id int32) {
	for _, other := range c.machines {
		c.cuts[link{from: id, to: other.id}] = true
		c.cuts[link{from: other.id, to: id}] = true
	}
}

// start runs a node on what its machine has on disk. random gives the node's timeouts their jitter.
func (c *cluster) start(m *machine, random func(int64) int64) {
	log := Log{Snapshot: m.snapshot, Base: m.base, HighWatermark: m.snapshot.Offset}
	for i, r := range m.records[m.base.Offset:] {
		if err := log.Append(Batch{Epoch: r.epoch, Offset: m.base.Offset + int64(i), Count: 1}); err != nil {
			violated("%v", err)
		}
	}
	cfg := Config{
		ID:              m.id,
		FetchTimeout:    fetchTimeout,
		ElectionTimeout: 50 * ms,
		FetchWait:       50 * ms,
		RetryBackoff:    20 * ms,
		Rand:            random,
		LeaderChange:    func([]int32) Batch { return c.newBatch() },
		Admission:       machineAdmission{machine: m},
	}
	for _, voter := range c.machines {
		cfg.Voters = append(cfg.Voters, voter.id)
	}

	m.admission = admission.State{Record: m.admission.Record, Voters: cfg.Voters}
	if c.bug == bugVoteForgotten {
		m.election.VotedFor = Nobody
	}
	m.node = New(cfg, m.election, log)
	m.startedAt = c.now
	m.highestWatermark = 0
	if c.bug == bugRestartedLeaderLeads && m.node.role == Resigned {
		m.node.leader.epochStart = log.End().Offset
		m.node.transitionTo(Leader)
	}
	c.tick(m)
}

// cutPower stops a machine. Of the records that were not synced, the first kept reach the disk all the same.
func (c *cluster) cutPower(m *machine, kept int) {
	m.synced = min(m.synced+kept, len(m.records))
	if m.synced < len(m.records) {
		c.reached["unsynced records lost"]++
	}
	m.records = m.records[:m.synced]
	m.node = nil
	m.syncing = false
	m.incarnation++
}

// sync makes a machine's first length records durable.
func (c *cluster) sync(m *machine, length int) {
	m.synced = max(m.synced, length)
	c.step(m, func(n *Node) { n.Synced(int64(length)) })
}

// compact takes a snapshot of all that is committed, and keeps some trailing records from before it.
func (c *cluster) compact(m *machine, trailing int) {
	length := min(int(m.node.log.HighWatermark), m.synced)
	if int64(length) <= m.snapshot.Offset {
		return
	}
	m.snapshot = m.end(length)
	m.base = m.end(max(length-trailing, int(m.base.Offset)))
	c.step(m, func(n *Node) { n.Compact(m.snapshot, m.base) })
}

// deliver gives a request to its receiver, or a reply to the request's sender, if that node still runs.
func (c *cluster) deliver(msg message) {
	if msg.reply != nil {
		if sender := c.machine(msg.From); sender.incarnation == msg.incarnation {
			c.step(sender, func(n *Node) { n.HandleReply(msg.Request, *msg.reply) })
		}
		return
	}

	receiver := c.machine(msg.To)
	if receiver.node == nil {
		return
	}
	req := msg.Request
	req.Tag = c.nextSerial()
	c.unanswered[req.Tag] = msg
	c.step(receiver, func(n *Node) { n.HandleRequest(c.plantRequestBug(n, req)) })
}

// fail tells a request's sender, if it still runs, that no reply will come.
func (c *cluster) fail(msg message) {
	if sender := c.machine(msg.From); sender.incarnation == msg.incarnation {
		c.step(sender, func(n *Node) { n.HandleFailure(msg.Request) })
	}
}

// tick only tells a node the time.
func (c *cluster) tick(m *machine) { c.step(m, func(*Node) {}) }

// step makes one call on a node, and does what the node then asks for.
func (c *cluster) step(m *machine, call func(*Node)) {
	n := m.node
	n.Tick(c.now - m.startedAt)
	call(n)
	if c.bug == bugAckBeforeSync {
		n.Synced(n.log.End().Offset)
	}
	ready := n.Ready()
	if ready.Err != nil {
		violated("no committed record is cut off: %v", ready.Err)
	}
	c.persist(m, ready)
	c.checkInvariants(m)

	for _, a := range ready.Answers {
		msg := c.unanswered[a.Request.Tag]
		delete(c.unanswered, a.Request.Tag)
		msg.reply = c.completeReply(m, a)
		c.send(msg)
	}
	for _, req := range ready.Requests {
		c.checkReportsOnlySynced(m, req)
		c.send(message{Request: req, incarnation: m.incarnation})
	}
	if m.synced < len(m.records) && !m.syncing {
		c.needsSync(m)
	}
}

func (c *cluster) persist(m *machine, ready Ready) {
	if ready.Election != nil {
		m.election = *ready.Election
	}
	if ready.Truncate != nil {
		m.records = m.records[:*ready.Truncate]
		m.synced = len(m.records)
		c.reached["truncation"]++
	}
	if piece := ready.Piece; piece != nil {
		m.download = append(m.download[:piece.Position], piece.Bytes...)
		if piece.Last {
			c.installSnapshot(m, piece.Snapshot)
		}
	}
	for _, b := range ready.Append {
		m.records = c.appendRecord(m.records, b)
	}
}

func (c *cluster) installSnapshot(m *machine, id Point) {
	if string(m.download) != snapshotBytes(id) || int(id.Offset) > len(c.committed) {
		violated("a snapshot arrives whole: %d has %q for %v", m.id, m.download, id)
	}
	m.records = slices.Clone(c.committed[:id.Offset])
	m.synced = len(m.records)
	m.snapshot = id
	m.base = id
	c.reached["snapshot"]++
}

func snapshotBytes(id Point) string { return "the snapshot " + id.String() }

// completeReply adds the records, or the piece of a snapshot, that an answer wants.
func (c *cluster) completeReply(m *machine, a Answer) *Reply {
	const pieceBytes = 10
	reply := a.Reply
	maxRecords := 1 + c.random.IntN(c.recordsPerFetch)
	if a.WantsBytes() {
		whole := snapshotBytes(m.snapshot)
		from := int(a.Request.Position)
		reply.Bytes = []byte(whole[from:min(from+pieceBytes, len(whole))])
		reply.Size = int64(len(whole))
	}
	if a.WantsBatches() {
		from := int(a.Request.Last.Offset)
		for offset := from; offset < min(from+maxRecords, len(m.records)); offset++ {
			r := m.records[offset]
			reply.Batches = append(reply.Batches, Batch{Epoch: r.epoch, Offset: int64(offset), Count: 1, Data: r.value})
		}
	}
	return &reply
}
