// Package sim runs the real controller and broker logic on one goroutine, with a seeded clock,
// network and store that misbehave. It consists of tests only.
package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/testing/memstore"
)

// An instant is simulated time, in no particular unit.
type instant int

const (
	clusterID = "sim"

	tickEvery      instant = 10
	callTimeout    instant = 30
	failureTimeout instant = 50
	longestDelay   instant = 150
	faultsEnd      instant = 700
	patience       instant = 3000 // for convergence, once the faults have ended
)

// A plant is a bug put in on purpose, to show that a checker can fail.
type plant int

const (
	noBug           plant = iota
	dropWrites            // the store acknowledges a commit that it does not keep
	rollBack              // the counter of broker epochs goes back
	skipConfirm           // a deposed controller believes that it is current
	showUncommitted       // a controller applies a commit that failed
	newIDOnRetry          // a client draws another topic id for each attempt
	claimProgress         // brokers report positions that they have not reached
	fenceOnly             // a broker is fenced without any election
	neverExpand           // leaders never ask for larger ISRs
)

// A world is one schedule: everything in it follows from the seed.
type world struct {
	random *rand.Rand
	mode   memstore.Mode
	plant  plant
	log    io.Writer // nil unless the story is wanted

	now    instant
	agenda []event // the next one is last
	faulty bool

	store       *memstore.Store
	audit       *audit
	controllers []*controllerRun // the latest run of each
	brokers     []*brokerRun
	clients     []*client
	happened    map[string]int
}

type event struct {
	at instant
	do func()
}

// A process is one run of a node.
type process struct {
	dead        bool
	pausedUntil instant
}

func newWorld(seed uint64, bug plant, log io.Writer) *world {
	w := &world{
		random: rand.New(rand.NewPCG(seed, 0)), mode: []memstore.Mode{memstore.Log, memstore.Keys}[seed%2],
		plant: bug, log: log, faulty: true, happened: map[string]int{},
		controllers: make([]*controllerRun, 3), brokers: make([]*brokerRun, 4),
	}
	w.store = memstore.New(w.mode)
	w.audit = newAudit(w.store, w.mode)
	for id := range w.controllers {
		w.startController(int32(id))
	}
	for id := range w.brokers {
		w.startBroker(int32(id))
	}
	for id := range 2 {
		w.startClient(id)
	}
	return w
}

// run returns the first violation, or nil once the cluster has converged.
func (w *world) run() *violation {
	w.after(2*failureTimeout, w.injectFaults)
	w.runUntil(faultsEnd)
	w.faulty = false
	w.note("the faults end")
	// Until then a message from the faulty phase may still arrive.
	w.runUntil(w.now + longestDelay)
	for w.audit.violation == nil {
		why := w.unconverged()
		if why == "" {
			break
		}
		if w.now > faultsEnd+patience {
			w.audit.fail(convergence, "%s", why)
		}
		w.runUntil(w.now + 2*tickEvery)
	}
	return w.audit.violation
}

func (w *world) runUntil(end instant) {
	for n := len(w.agenda); n > 0 && w.agenda[n-1].at <= end && w.audit.violation == nil; n = len(w.agenda) {
		e := w.agenda[n-1]
		w.agenda, w.now = w.agenda[:n-1], e.at
		e.do()
	}
	w.now = end
}

func (w *world) after(d instant, do func()) {
	at := w.now + d
	place := sort.Search(len(w.agenda), func(i int) bool { return w.agenda[i].at <= at })
	w.agenda = slices.Insert(w.agenda, place, event{at, do})
}

// within runs do in a process: late if it is paused, and never if it has died.
func (w *world) within(p *process, d instant, do func()) {
	w.after(d, func() {
		switch {
		case p.dead:
		case p.pausedUntil > w.now:
			w.within(p, p.pausedUntil-w.now, do)
		default:
			do()
		}
	})
}

func (w *world) tick(p *process, do func()) {
	w.within(p, tickEvery/2+w.upTo(tickEvery), func() {
		do()
		w.tick(p, do)
	})
}

func (w *world) upTo(d instant) instant { return 1 + instant(w.random.IntN(int(d))) }

// mishap is true so often while there are faults, and never afterwards.
func (w *world) mishap(percent int) bool { return w.faulty && w.random.IntN(100) < percent }

func (w *world) note(format string, args ...any) {
	if w.log != nil {
		fmt.Fprintf(w.log, "%5d %s\n", w.now, fmt.Sprintf(format, args...))
	}
}

// count notes something that the schedules must bring about now and then.
func (w *world) count(what string, who int32) {
	w.happened[what]++
	w.note("%s: %d", what, who)
}

// send carries a message, which may be lost, overtaken or repeated.
func (w *world) send(to *process, arrive func()) {
	switch {
	case w.mishap(3):
		return
	case w.mishap(4):
		w.within(to, w.upTo(longestDelay), arrive)
	}
	if w.mishap(4) {
		w.within(to, w.upTo(longestDelay), arrive)
	} else {
		w.within(to, w.upTo(3), arrive)
	}
}

// A line carries one call at a time. As with gRPC, a call gets at most one reply, and none after
// it has been abandoned; but its request may still arrive, and more than once.
type line struct {
	serial    int
	busyUntil instant
}

func (l *line) idle(w *world) bool { return w.now >= l.busyUntil }

// call sends a request. Serve returns what the caller does with the reply, or nil for a failure.
func (l *line) call(w *world, from, to *process, serve func() (onReply func())) {
	l.serial, l.busyUntil = l.serial+1, w.now+callTimeout
	serial, served := l.serial, false
	w.send(to, func() {
		onReply := serve()
		if served {
			return
		}
		served = true
		w.send(from, func() {
			if l.serial != serial {
				return
			}
			if l.serial, l.busyUntil = l.serial+1, 0; onReply != nil {
				onReply()
			}
		})
	})
}

func (w *world) injectFaults() {
	if !w.faulty {
		return
	}
	w.after(w.upTo(2*failureTimeout), w.injectFaults)
	b, c := w.brokers[w.random.IntN(len(w.brokers))], w.controllers[w.random.IntN(len(w.controllers))]
	if active, ok := w.store.Controller(); ok && w.mishap(75) {
		c = w.controllers[active.ID]
	}
	faults := []func(){b.crash, b.pause, b.stop, b.stop, b.loseSession, c.crash, c.pause, w.store.Depose, c.trim}
	faults[w.random.IntN(len(faults))]()
}

// unconverged says what is still amiss, or returns "".
func (w *world) unconverged() (why string) {
	for _, c := range w.clients {
		if c.pending != nil {
			return fmt.Sprintf("client %d has no answer", c.id)
		}
	}
	w.audit.read(func(img *metadata.Image) {
		if t := img.Tally(); img.Unsettled() || t.Offline+t.UnderReplicated+t.Reassigning > 0 {
			why = fmt.Sprintf("the store has %+v, and unsettled is %t", t, img.Unsettled())
		}
		for _, b := range w.brokers {
			registered, _ := img.Broker(b.member.ID)
			if b.dead || b.stopping || registered.Member() != b.member || !registered.Active() {
				why = fmt.Sprintf("broker %v is not serving: the store has %+v", b.member, registered)
			} else if fingerprint(b.view.State) != fingerprint(w.audit.truth) {
				why = fmt.Sprintf("broker %v, at %v, differs from the store", b.member, b.view.Position())
			}
		}
	})
	return why
}
