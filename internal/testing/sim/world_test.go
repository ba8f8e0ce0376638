// Package sim runs the real controller and broker logic on one goroutine, with a seeded clock,
// network and store that misbehave. It consists of tests only.
package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/kctl/kctl/backend"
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
	// convergenceTimeout counts from the end of the faults.
	convergenceTimeout instant = 3000
)

// A bug is put in on purpose, to show that the audit can find it.
type bug int

const (
	noBug           bug = iota
	dropWrites          // The store acknowledges a commit that it does not keep.
	rollBack            // The counter of broker epochs goes back.
	skipConfirm         // A deposed controller believes that it is current.
	showUncommitted     // A controller applies a commit that failed.
	newIDOnRetry        // A client draws another topic id for each attempt.
	reportAhead         // Brokers report positions that they have not reached.
	fenceOnly           // A broker is fenced without any election.
	neverExpand         // Leaders never ask for larger ISRs.
)

// A world is one schedule: everything in it follows from the seed.
type world struct {
	random *rand.Rand
	mode   memstore.Mode
	bug    bug
	log    io.Writer // may be nil

	now    instant
	events []event // is sorted with the next event last
	faulty bool

	store *memstore.Store
	audit *audit
	// These hold the latest process of each node.
	controllers []*controllerProcess
	brokers     []*brokerProcess
	clients     []*client

	happened map[string]int
}

type event struct {
	at instant
	do func()
}

// A process is one incarnation of a node, as far as the scheduling of its events goes.
type process struct {
	dead        bool
	pausedUntil instant
}

func newWorld(seed uint64, planted bug, log io.Writer) *world {
	mode := memstore.Log
	if seed%2 == 1 {
		mode = memstore.Keys
	}
	store := memstore.New(mode)
	w := &world{
		random:      rand.New(rand.NewPCG(seed, 0)),
		mode:        mode,
		bug:         planted,
		log:         log,
		faulty:      true,
		store:       store,
		audit:       newAudit(store, mode),
		controllers: make([]*controllerProcess, 3),
		brokers:     make([]*brokerProcess, 4),
		happened:    map[string]int{},
	}

	for id := range w.controllers {
		w.startController(int32(id))
	}
	for id := range w.brokers {
		w.startBroker(int32(id))
	}
	for id := range int32(2) {
		w.startClient(id)
	}
	return w
}

// run has a phase of faults, and then one without. It returns the first violation, or nil if the cluster converges.
func (w *world) run() *violation {
	w.after(2*failureTimeout, w.injectFaults)
	w.runUntil(faultsEnd)

	w.faulty = false
	w.note("the faults end")
	// A message from the faulty phase may still arrive until this much later.
	w.runUntil(w.now + longestDelay)

	for w.audit.violation == nil {
		why := w.whyNotConverged()
		if why == "" {
			break
		}
		if w.now > faultsEnd+convergenceTimeout {
			w.audit.fail(convergence, "%s", why)
		}
		w.runUntil(w.now + 2*tickEvery)
	}
	return w.audit.violation
}

func (w *world) runUntil(end instant) {
	for len(w.events) > 0 && w.audit.violation == nil {
		last := len(w.events) - 1
		next := w.events[last]
		if next.at > end {
			break
		}
		w.events = w.events[:last]
		w.now = next.at
		next.do()
	}
	w.now = end
}

// after schedules an event.
func (w *world) after(d instant, do func()) {
	at := w.now + d
	place := sort.Search(len(w.events), func(i int) bool { return w.events[i].at <= at })
	w.events = slices.Insert(w.events, place, event{at, do})
}

// afterIn schedules an event in a process. It runs late if the process is paused, and never if that has died.
func (w *world) afterIn(p *process, d instant, do func()) {
	w.after(d, func() {
		switch {
		case p.dead:
		case p.pausedUntil > w.now:
			w.afterIn(p, p.pausedUntil-w.now, do)
		default:
			do()
		}
	})
}

// everyTick runs do again and again in a process, at uneven intervals.
func (w *world) everyTick(p *process, do func()) {
	w.afterIn(p, tickEvery/2+w.upTo(tickEvery), func() {
		do()
		w.everyTick(p, do)
	})
}

// upTo returns a random time from 1 to d.
func (w *world) upTo(d instant) instant { return 1 + instant(w.random.IntN(int(d))) }

// chance is true in so many percent of the calls during the faulty phase, and never afterwards.
func (w *world) chance(percent int) bool { return w.faulty && w.random.IntN(100) < percent }

func (w *world) note(format string, args ...any) {
	if w.log != nil {
		fmt.Fprintf(w.log, "%5d %s\n", w.now, fmt.Sprintf(format, args...))
	}
}

// count notes something that the schedules must bring about now and then.
func (w *world) count(what string, node int32) {
	w.happened[what]++
	w.note("%s: %d", what, node)
}

// injectFaults injects one fault, and schedules the next.
func (w *world) injectFaults() {
	if !w.faulty {
		return
	}
	w.after(w.upTo(2*failureTimeout), w.injectFaults)

	b := w.brokers[w.random.IntN(len(w.brokers))]
	c := w.controllers[w.random.IntN(len(w.controllers))]
	if active, ok := w.store.Controller(); ok && w.chance(75) {
		c = w.controllers[active.ID]
	}

	// A controlled shutdown is listed twice, to make it more likely.
	faults := []func(){b.crash, b.pause, b.stop, b.stop, b.loseSession, c.crash, c.pause, w.store.Depose, c.trim}
	fault := faults[w.random.IntN(len(faults))]
	fault()
}

// whyNotConverged says what is still amiss, or returns "".
func (w *world) whyNotConverged() string {
	for _, c := range w.clients {
		if c.pending != nil {
			return fmt.Sprintf("client %d has no answer", c.id)
		}
	}

	img := w.audit.image()
	tally := img.Tally()
	if img.Unsettled() || tally.Offline+tally.UnderReplicated+tally.Reassigning > 0 {
		return fmt.Sprintf("the store has %+v, and unsettled is %t", tally, img.Unsettled())
	}

	for _, b := range w.brokers {
		registered, _ := img.Broker(b.member.ID)
		if b.dead || b.stopping || registered.Member() != b.member || !registered.Active() {
			return fmt.Sprintf("broker %v is not serving: the store has %+v", b.member, registered)
		}
		if fingerprint(b.view.State) != fingerprint(w.audit.truth) {
			return fmt.Sprintf("broker %v, at %v, differs from the store", b.member, b.view.Position())
		}
	}
	return ""
}

// imageOf returns the present image of a state. It needs no lock, since a simulation has one goroutine.
func imageOf(s *metadata.State) *metadata.Image {
	var image *metadata.Image
	s.Read(func(img *metadata.Image, _ backend.Position) { image = img })
	return image
}
