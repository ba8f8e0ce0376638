package harness

import (
	"fmt"
	"slices"

	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// Unplanned counts what happened to a cluster without a fault that called for it.
type Unplanned struct{ Elections, Expiries int }

// unplannedPrefix begins the flag of each of those.
const unplannedPrefix = "unplanned "

// A ledger tells the elections and expiries that blows call for from all others, over a cluster's whole life.
type ledger struct {
	Unplanned
	flags []string // one for each, since the trial began
	// lastExpiry is the commit of the latest unplanned expiry.
	lastExpiry trace.Event

	started bool // a controller has been elected
	// stormy says that the network has a fault, or is recovering from one. Any election or expiry may follow from that.
	stormy bool
	// controller is the last that was elected, and storeLeader the last that was seen to lead a local store.
	controller, storeLeader string
	epoch                   int64
	entered                 int // blows
	owed                    []debt
}

// A debt is an election or a broker's expiry that a blow may lead to, once.
type debt struct {
	record.Injection
	election bool
	broker   int32
}

// enter takes in the blows that are new, and then the events.
func (l *ledger) enter(fleet *Fleet, blows []record.Injection, events []trace.Event) {
	for _, b := range blows[l.entered:] {
		if !b.Action.Fault() {
			continue
		}
		l.stormy = l.stormy || b.Action.Emulated()
		if b.Process == l.controller {
			l.owed = append(l.owed, debt{Injection: b, election: true})
		}
		if b.Process == l.storeLeader {
			l.storeLeader = ""
		}
		if m := fleet.Member(b.Process); m.Has(spec.RoleBroker) && b.Action != scenario.Stop {
			for _, id := range m.IDs {
				l.owed = append(l.owed, debt{Injection: b, broker: id})
			}
		}
	}
	l.entered = len(blows)

	for _, e := range events {
		switch {
		case e.Kind == trace.Elected:
			if l.started && !l.stormy && e.Cause == "" && !l.pay(e, true) { // one with a cause is the subject's own doing
				l.Elections++
				l.flags = append(l.flags, fmt.Sprintf(unplannedPrefix+"election of controller %d", e.Node))
			}
			l.started = true
			if e.Epoch > l.epoch {
				l.controller, l.epoch = Name(e.Node), e.Epoch
			}
		case e.Kind == trace.Committed && e.Cause == trace.Expire && !l.stormy && !l.pay(e, false):
			l.Expiries++
			l.lastExpiry = e
			l.flags = append(l.flags, expiryFlag(e.Broker))
		}
	}
}

func expiryFlag(broker int32) string {
	return fmt.Sprintf(unplannedPrefix+"expiry of broker %d", broker)
}

func (l *ledger) pay(e trace.Event, election bool) bool {
	i := slices.IndexFunc(l.owed, func(d debt) bool { return d.election == election && d.broker == e.Broker && d.At < e.At })
	if i >= 0 {
		l.owed = slices.Delete(l.owed, i, i+1)
	}
	return i >= 0
}

// see notes who leads the local store. Its elections leave no events, so several may count as one.
func (l *ledger) see(storeLeader string) {
	if !l.stormy && l.storeLeader != "" && l.storeLeader != storeLeader {
		l.Elections++
		l.flags = append(l.flags, unplannedPrefix+"election in the store")
	}
	l.storeLeader = storeLeader
}
