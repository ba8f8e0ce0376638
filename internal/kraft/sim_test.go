package kraft

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"
)

var (
	schedules = flag.Uint64("schedules", 1000, "how many seeded schedules to simulate")
	firstSeed = flag.Uint64("seed", 0, "the first of them")
)

func TestSeededSchedulesBreakNoInvariant(t *testing.T) {
	total := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*schedules; seed++ {
		reached, failure := simulate(seed, noBug)
		if failure != "" {
			t.Fatalf("%s\nreplay: go test ./internal/kraft -run Seeded -seed %d -schedules 1", failure, seed)
		}
		for path, n := range reached {
			total[path] += n
		}
	}

	t.Log(total)
	paths := []string{"election", "truncation", "snapshot", "unsynced records lost", "observed", "blackout", "refilled"}
	for _, path := range paths {
		if *schedules >= 100 && total[path] < int(*schedules)/4 {
			t.Errorf("%q was reached only %d times", path, total[path])
		}
	}
}

// A simulation is a cluster under a seeded schedule: some seconds of faults, after which the quorum must recover.
type simulation struct {
	*cluster
	events   []event // sorted so that the next one is last
	healed   bool    // The faults are over.
	lossRate float64
	inFlight map[uint64]bool // by tag, the requests whose senders still wait for them
	observer observer
}

type event struct {
	at time.Duration
	do func()
}

// An observer keeps a Log as a voter does. It asks any voter, in the highest epoch that it has heard of.
type observer struct {
	epoch   int32
	log     Log
	records []record
}

// simulate plays one schedule. It returns how often each path of interest was taken, or the invariant that broke.
func simulate(seed uint64, bug plantedBug) (reached map[string]int, failure violation) {
	defer func() {
		if r := recover(); r != nil {
			failure = violation(fmt.Sprint(r))
		}
	}()
	s := newSimulation(seed, bug)
	s.pollAsObserver()
	for _, m := range s.machines {
		s.start(m, s.random.Int64N)
	}
	s.injectFaults()
	s.runFor(3 * time.Second)

	s.healed = true
	s.runFor(8 * fetchTimeout)
	s.checkProgress()

	s.reached["election"] = len(s.leaders)
	s.reached["observed"] = int(s.observer.log.HighWatermark)
	return s.reached, ""
}

func newSimulation(seed uint64, bug plantedBug) *simulation {
	quorumSizes := []int{3, 3, 3, 3, 3, 5, 5, 1}
	lossRates := []float64{0, 0.02, 0.15}
	c := newCluster(seed, quorumSizes[seed%uint64(len(quorumSizes))])
	s := &simulation{cluster: c, lossRate: lossRates[c.random.IntN(len(lossRates))], inFlight: map[uint64]bool{}}
	c.bug = bug
	c.recordsPerFetch = 3
	c.send = s.sendMessage
	c.needsSync = s.syncLater
	return s
}

// checkProgress checks that a new record is committed on every voter.
func (s *simulation) checkProgress() {
	before := len(s.committed)
	s.propose()
	s.runFor(fetchTimeout)
	for _, m := range s.machines {
		if int(m.node.log.HighWatermark) <= before {
			violated("progress after healing: %d is at %+v, and %d records were committed before",
				m.id, m.node.Status(), before)
		}
	}
}

// runFor plays the events and the nodes' timers in order of time.
func (s *simulation) runFor(d time.Duration) {
	until := s.now + d
	stepsWithoutTime := 0
	for s.now < until {
		at, timerOf := s.nextDue()
		if at > s.now {
			s.now = at
			stepsWithoutTime = 0
		} else {
			stepsWithoutTime++
		}
		if stepsWithoutTime > 1000 {
			violated("no timer spins") // KAFKA-17751
		}

		if timerOf != nil {
			s.tick(timerOf)
			continue
		}
		next := s.events[len(s.events)-1]
		s.events = s.events[:len(s.events)-1]
		next.do()
	}
}

// nextDue returns the time of the next event, or an earlier deadline together with the machine that has it.
func (s *simulation) nextDue() (at time.Duration, timerOf *machine) {
	at = s.events[len(s.events)-1].at
	for _, m := range s.machines {
		if m.node != nil && m.node.Deadline() < at-m.startedAt {
			at = m.startedAt + m.node.Deadline()
			timerOf = m
		}
	}
	return at, timerOf
}

func (s *simulation) after(d time.Duration, do func()) {
	e := event{at: s.now + d, do: do}
	i, _ := slices.BinarySearchFunc(s.events, e, func(a, b event) int { return int(b.at - a.at) })
	s.events = slices.Insert(s.events, i, e)
}

// delay is mostly below usual, and now and then long enough for much to overtake what is delayed.
func (s *simulation) delay(usual time.Duration) time.Duration {
	if !s.healed && s.random.IntN(12) == 0 {
		usual *= 25
	}
	return time.Duration(s.random.Int64N(int64(usual)))
}

func (s *simulation) randomMachine() *machine { return s.machines[s.random.IntN(len(s.machines))] }

// transmit calls arrive after a delay, unless the link is cut or the message is lost.
func (s *simulation) transmit(l link, arrive func()) {
	lost := !s.healed && (s.cuts[l] || s.random.Float64() < s.lossRate)
	if !lost {
		s.after(s.delay(6*ms), arrive)
	}
}

// sendMessage gives each request one outcome, as a connection does: a reply or a failure.
func (s *simulation) sendMessage(msg message) {
	switch {
	case msg.From == observerID:
		s.transmit(msg.link(), func() { s.observeReply(msg) })
	case msg.reply != nil:
		s.transmit(msg.link(), func() {
			if s.inFlight[msg.Tag] {
				delete(s.inFlight, msg.Tag)
				s.deliver(msg)
			}
		})
	default:
		s.sendRequest(msg)
	}
}

// sendRequest may deliver a request twice, or after its sender has given up on it.
func (s *simulation) sendRequest(msg message) {
	msg.Tag = s.nextSerial()
	s.inFlight[msg.Tag] = true
	copies := 1
	if s.random.IntN(20) == 19 {
		copies = 2
	}
	for range copies {
		s.transmit(msg.link(), func() { s.deliver(msg) })
	}

	timeout := msg.Wait + fetchTimeout/4 + s.delay(40*ms)
	s.after(timeout, func() {
		if s.inFlight[msg.Tag] {
			delete(s.inFlight, msg.Tag)
			s.fail(msg)
		}
	})
}

// syncLater syncs the records that a machine has now, after a delay.
func (s *simulation) syncLater(m *machine) {
	incarnation := m.incarnation
	length := len(m.records)
	m.syncing = true
	s.after(s.delay(8*ms), func() {
		if m.incarnation == incarnation {
			m.syncing = false
			s.sync(m, min(length, len(m.records)))
		}
	})
}

// pollAsObserver has the observer fetch now, and again and again.
func (s *simulation) pollAsObserver() {
	msg := message{Request: Request{
		Kind:  Fetch,
		From:  observerID,
		To:    s.randomMachine().id,
		Epoch: s.observer.epoch,
		Last:  s.observer.log.End(),
		Wait:  10 * ms,
	}}
	s.transmit(msg.link(), func() { s.deliver(msg) })
	s.after(40*ms, s.pollAsObserver)
}

func (s *simulation) observeReply(msg message) {
	o := &s.observer
	reply := *msg.reply
	o.epoch = max(o.epoch, reply.Epoch)
	// Like a real observer, this one drops the late reply of a deposed leader.
	if reply.Code != OK || msg.Last != o.log.End() || reply.Epoch < o.epoch {
		return
	}
	if reply.Snapshot != nil {
		o.log.Restore(*reply.Snapshot)
		o.records = slices.Clone(s.committed[:reply.Snapshot.Offset])
		return
	}

	if err := o.log.Accept(reply); err != nil {
		violated("no committed record is cut off: on the observer, %v", err)
	}
	for _, b := range reply.Batches {
		o.records = s.appendRecord(o.records, b)
	}
	o.records = o.records[:o.log.End().Offset]
	s.checkCommitted(observerID, o.records[:o.log.HighWatermark])
}

// propose gives a record to every node that believes that it leads.
func (s *simulation) propose() {
	for _, m := range s.machines {
		if m.node != nil && m.node.role == Leader {
			s.step(m, func(n *Node) { _, _ = n.Propose(n.election.Epoch, s.newBatch()) })
		}
	}
}

// injectFaults does something at random now, and again and again until the cluster is healed.
func (s *simulation) injectFaults() {
	if s.healed {
		return
	}
	s.after(time.Duration(s.random.Int64N(int64(60*ms))), s.injectFaults)

	m := s.randomMachine()
	other := s.randomMachine()
	roll := s.random.IntN(26)
	switch {
	case roll < 2:
		s.cuts[link{from: m.id, to: other.id}] = true
	case roll < 3:
		s.isolate(m.id)
	case roll < 6:
		clear(s.cuts)
	case m.node == nil:
		// The other faults need a machine that runs.
	case roll < 10:
		s.crash(m)
	case roll < 11:
		s.step(m, func(n *Node) { n.Resign(nil) })
	case roll < 13:
		s.step(m, (*Node).StartElection)
		if other != m && other.node != nil {
			s.step(other, (*Node).StartElection)
		}
	case roll < 15:
		s.compact(m, s.random.IntN(3))
	case roll < 16:
		s.damage(m)
	case roll < 17 && s.random.IntN(4) == 0:
		s.blackout()
	default:
		s.propose()
	}
}

// crash cuts a machine's power for a moment.
func (s *simulation) crash(m *machine) {
	s.cutPower(m, s.random.IntN(2))
	s.after(s.delay(16*ms), func() {
		s.start(m, s.random.Int64N)
		s.seekAdmission(m, m.incarnation)
	})
}

// blackout crashes every machine at once.
func (s *simulation) blackout() {
	s.reached["blackout"]++
	for _, m := range s.machines {
		if m.node != nil {
			s.crash(m)
		}
	}
}
