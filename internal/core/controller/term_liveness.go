package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/trace"
)

var errLostBrokers = errors.New("it has lost most brokers, and a standby reaches them")

// A brokerWatch is the goroutine of a term that follows the brokers' sessions and pings.
// It queues its verdicts one at a time, so that each fencing sees the one before.
type brokerWatch struct {
	term     *term
	liveness *liveness

	// standbys is kept for one check's time, so that many deaths do not each wait for a standby that is down.
	standbys   []peerReport
	answeredAt time.Time

	// retryAt has the brokers whose verdicts the store has refused, and when to try them again.
	retryAt map[backend.Member]time.Time
}

// watchBrokers runs until the term ends.
func (t *term) watchBrokers(sessions <-chan backend.MemberEvent) {
	w := brokerWatch{term: t, liveness: newLiveness(), retryAt: map[backend.Member]time.Time{}}
	checks := time.NewTicker(t.c.checkInterval())
	defer checks.Stop()

	for {
		select {
		case <-t.ctx.Done():
			return
		case <-checks.C:
			w.check()
		case e, ok := <-sessions:
			switch {
			case !ok:
				t.end(errTermOver)
				return
			case e.Alive:
				w.sessionBegan(e)
			default:
				w.sessionEnded(e.Member)
			}
		}
	}
}

func (w *brokerWatch) sessionBegan(e backend.MemberEvent) {
	t := w.term
	rejoined := w.liveness.sessionBegan(e.Member)
	if rejoined {
		t.c.opts.Core.Trace.Write(trace.Event{Kind: trace.Rejoined, Epoch: t.store.Epoch(), Broker: e.Member.ID})
		t.c.opts.Log.Info("a broker has joined again before it was fenced", "broker", e.Member.ID)
	}
	if w.liveness.isNewlyAlive(e.Member) {
		w.record(e)
	}
}

func (w *brokerWatch) sessionEnded(m backend.Member) {
	w.term.c.opts.Log.Info("a broker's session ended", "broker", m.ID)
	w.liveness.sessionEnded(m)
	w.recordChanges(w.survey())
}

func (w *brokerWatch) check() {
	s := w.survey()
	w.liveness.check(s)
	w.term.lostBrokers.Store(len(s.betterPlaced()) > 0)
	if w.liveness.shouldHandOver() && w.term.c.mayHandOver() {
		w.term.end(errLostBrokers)
		return
	}
	w.recordChanges(s)
}

// survey asks the standbys only if most brokers are silent. So the death of a few never waits for them.
func (w *brokerWatch) survey() survey {
	c := w.term.c
	s := survey{registered: w.term.active.brokers(), reach: c.contacts.reach()}
	if !s.mostAreSilent() {
		return s
	}

	if time.Since(w.answeredAt) > c.checkInterval()/2 {
		w.standbys = c.askPeers(w.term.ctx)
		w.answeredAt = time.Now()
		// A controller that has just woken from a pause has read the waiting pings by now.
		s.reach = c.contacts.reach()
	}
	s.standbys = w.standbys
	return s
}

func (w *brokerWatch) recordChanges(s survey) {
	for _, e := range w.liveness.changes(s) {
		if time.Now().After(w.retryAt[e.Member]) {
			w.record(e)
		}
	}
}

// record writes a verdict to the metadata. One that the store refuses holds up no other, and is tried again later.
func (w *brokerWatch) record(e backend.MemberEvent) {
	t := w.term
	if !e.Alive && w.liveness.member(e.Member).hasSession {
		t.c.opts.Log.Warn("a broker keeps its session, but is out of reach", "broker", e.Member.ID)
	}
	_, err := submit(t.ctx, t, BrokerChange, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, t.active.LivenessChanged(ctx, e)
	})
	if err != nil {
		w.liveness.failed(e)
		w.retryAt[e.Member] = time.Now().Add(t.c.opts.FailureTimeout)
		t.refusal.Set(fmt.Sprintf("cannot record the state of broker %d: %v", e.Member.ID, err))
		return
	}

	w.liveness.recorded(e)
	delete(w.retryAt, e.Member)
	if len(w.retryAt) == 0 {
		t.refusal.Set("")
	}
}
