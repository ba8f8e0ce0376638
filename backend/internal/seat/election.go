package seat

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/seat/wire"
)

func (v *Voter) campaign(ctx context.Context) (backend.Term, error) {
	v.setCampaigning(true)
	defer v.setCampaigning(false)
	for {
		changed := v.Changed.Next()
		if err := context.Cause(v.Life); err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if t := v.takeOffice(); t != nil {
			return v.Log.Begin(t), nil
		}
		var turn chan<- struct{}
		if v.mustStand() {
			turn = v.election
		}
		select {
		case turn <- struct{}{}:
			var err error
			if v.mustStand() { // a handover may have ended meanwhile
				err = v.Log.Stand(ctx)
			}
			<-v.election
			if err != nil {
				return nil, fmt.Errorf("standing for election: %w", err)
			}
		case <-changed:
		case <-ctx.Done():
		case <-v.Life.Done():
		}
	}
}

func (v *Voter) setCampaigning(on bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.campaigning = on
	v.Changed.Raise()
}

// takeOffice starts a term if the log has granted one that nobody has used.
func (v *Voter) takeOffice() *Term {
	v.mu.Lock()
	defer v.mu.Unlock()
	epoch := v.Log.Leading()
	if epoch <= v.spent || v.Life.Err() != nil {
		return nil
	}
	if v.term != nil {
		v.term.cancel()
	}
	t := &Term{voter: v, epoch: epoch, members: newTracker(v.Settings.FailureTimeout)}
	t.ctx, t.cancel = context.WithCancel(v.Life)
	v.term, v.spent = t, epoch
	v.wg.Go(func() { t.members.expire(t.ctx) })
	v.Changed.Raise()
	return t
}

// mustStand says that waiting will bring no new term: this voter still leads one that is spent,
// or it is the whole quorum and has nobody to wait for.
func (v *Voter) mustStand() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if epoch := v.Log.Leading(); epoch != 0 {
		return epoch <= v.spent && v.term == nil
	}
	return len(v.peers) == 0 && v.Log.Dormant()
}

func (v *Voter) leaveOffice(t *Term) {
	v.mu.Lock()
	defer v.mu.Unlock()
	t.cancel()
	if v.term == t {
		v.term = nil
		v.Changed.Raise()
	}
}

func (v *Voter) currentTerm() *Term {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.term
}

// endLostTerms compares terms, as a voter may lose leadership and regain it between two looks.
func (v *Voter) endLostTerms() {
	for {
		changed := v.Changed.Next()
		if t := v.currentTerm(); t != nil && v.Log.Leading() != t.epoch {
			v.leaveOffice(t)
		}
		select {
		case <-changed:
		case <-v.Life.Done():
			return
		}
	}
}

// shedIdleLeadership passes on a leadership that this node has no use for, as soon as another has.
// Until then it keeps it, so that the log still replicates and the term does not spin.
func (v *Voter) shedIdleLeadership() {
	for v.Life.Err() == nil {
		changed := v.Changed.Next()
		var again <-chan time.Time
		if v.idle() {
			if err := v.handOver(v.Life); err != nil {
				v.Node.Log.Debug("cannot pass on leadership yet", "err", err)
			}
			again = time.After(v.Settings.RedialInterval())
		}
		select {
		case <-changed:
		case <-again:
		case <-v.Life.Done():
		}
	}
}

func (v *Voter) idle() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.idleLocked()
}

func (v *Voter) idleLocked() bool {
	return len(v.peers) > 0 && v.term == nil && !v.campaigning && v.Log.Leading() != 0
}

// handOver transfers an idle leadership to a voter that is campaigning, if there is one.
func (v *Voter) handOver(ctx context.Context) error {
	select {
	case v.election <- struct{}{}:
		defer func() { <-v.election }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if !v.idle() {
		return nil
	}
	heir := v.findHeir(ctx)
	v.mu.Lock()
	proceed := heir != nil && v.idleLocked()
	if proceed {
		v.spent = max(v.spent, v.Log.Leading())
	}
	v.mu.Unlock()
	if !proceed {
		return nil
	}
	if err := v.Log.Transfer(ctx, heir.id); err != nil && v.Log.Leading() != 0 {
		return fmt.Errorf("transferring leadership to %d: %w", heir.id, err)
	}
	return nil
}

// findHeir asks the other voters now, since the log's own choice may be dead or paused.
// It takes the first candidate that has every committed entry, or else the one furthest on.
func (v *Voter) findHeir(ctx context.Context) *peer {
	type answer struct {
		from *peer
		*wire.ProbeResponse
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithTimeout(ctx, v.Settings.probeTimeout())
	defer cancel()
	answers := make(chan answer, len(v.peers))
	for _, p := range v.peers {
		wg.Go(func() {
			resp, _ := p.Probe(ctx, &wire.ProbeRequest{}) // no answer reads as not campaigning
			answers <- answer{p, resp}
		})
	}
	var best answer
	for range v.peers {
		if a := <-answers; a.GetCampaigning() && a.GetLastIndex() >= best.GetLastIndex() {
			if best = a; a.GetLastIndex() >= v.Log.Extent().Committed {
				break
			}
		}
	}
	return best.from
}
