package quorum

import (
	"context"
	"fmt"

	"github.com/kctl/kctl/backend"
)

// campaign waits until the log has made this voter the leader of an epoch that it has not used yet.
func (v *Voter) campaign(ctx context.Context) (backend.Term, error) {
	v.beginCampaign()
	defer v.endCampaign()
	for {
		changed := v.Changed.Next()
		if err := context.Cause(v.Lifetime); err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if t := v.tryBeginTerm(); t != nil {
			return v.Log.NewTerm(t), nil
		}

		// Usually the log holds elections by itself. The channel is then nil, and its case is never chosen.
		var electionLock chan<- struct{}
		if v.needsElection() {
			electionLock = v.electionLock
		}
		select {
		case electionLock <- struct{}{}:
			err := v.startElectionIfNeeded(ctx)
			<-v.electionLock
			if err != nil {
				return nil, fmt.Errorf("standing for election: %w", err)
			}
		case <-changed:
		case <-ctx.Done():
		case <-v.Lifetime.Done():
		}
	}
}

func (v *Voter) beginCampaign() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.campaigning = true
	v.Changed.Raise()
}

func (v *Voter) endCampaign() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.campaigning = false
	v.Changed.Raise()
}

// needsElection says that waiting will bring no new term: either this voter still leads an epoch that it has used,
// or it is the whole quorum and has nobody to wait for.
func (v *Voter) needsElection() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if epoch := v.Log.LeaderEpoch(); epoch != 0 {
		return epoch <= v.usedEpoch && v.term == nil
	}
	return len(v.peers) == 0 && v.Log.AwaitsLeader()
}

// startElectionIfNeeded is called with electionLock held. It looks again whether an election is needed,
// since a transfer of leadership may have ended while the caller waited for the lock.
func (v *Voter) startElectionIfNeeded(ctx context.Context) error {
	if !v.needsElection() {
		return nil
	}
	return v.Log.StartElection(ctx)
}

// tryBeginTerm begins a term if this voter leads an epoch that it has not used. Otherwise it returns nil.
func (v *Voter) tryBeginTerm() *Term {
	v.mu.Lock()
	defer v.mu.Unlock()
	epoch := v.Log.LeaderEpoch()
	if epoch <= v.usedEpoch || v.Lifetime.Err() != nil {
		return nil
	}
	if v.term != nil {
		v.term.cancel()
	}

	t := &Term{voter: v, epoch: epoch, members: newTracker(v.Settings.FailureTimeout)}
	t.ctx, t.cancel = context.WithCancel(v.Lifetime)
	v.term = t
	v.usedEpoch = epoch
	v.wg.Go(func() { t.members.expire(t.ctx) })
	v.Changed.Raise()
	return t
}

func (v *Voter) endTerm(t *Term) {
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

// endLostTerms ends each term whose epoch the voter no longer leads.
// It compares epochs and not roles, since a voter may lose leadership and regain it between two checks.
func (v *Voter) endLostTerms() {
	for {
		changed := v.Changed.Next()
		if t := v.currentTerm(); t != nil && v.Log.LeaderEpoch() != t.epoch {
			v.endTerm(t)
		}
		select {
		case <-changed:
		case <-v.Lifetime.Done():
			return
		}
	}
}
