package quorum

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/kctl/kctl/backend/internal/quorum/wire"
)

// isIdleLeader says that this voter leads the log, though its node neither is the controller nor wants to be.
func (v *Voter) isIdleLeader() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.isIdleLeaderLocked()
}

func (v *Voter) isIdleLeaderLocked() bool {
	return len(v.peers) > 0 && v.term == nil && !v.campaigning && v.Log.LeaderEpoch() != 0
}

// transferIdleLeadership has an idle leader give way as soon as another voter campaigns.
// Until then it goes on leading, so that the log still replicates and no elections raise the epoch for nothing.
func (v *Voter) transferIdleLeadership() {
	for v.Lifetime.Err() == nil {
		changed := v.Changed.Next()
		var retry <-chan time.Time
		if v.isIdleLeader() {
			if err := v.transferLeadership(v.Lifetime); err != nil {
				v.Node.Log.Debug("cannot pass on leadership yet", "err", err)
			}
			retry = time.After(v.Settings.RedialInterval())
		}

		select {
		case <-changed:
		case <-retry:
		case <-v.Lifetime.Done():
		}
	}
}

// transferLeadership makes a campaigning voter the leader. It does nothing if there is none, or if this voter is
// not an idle leader.
func (v *Voter) transferLeadership(ctx context.Context) error {
	select {
	case v.electionLock <- struct{}{}:
		defer func() { <-v.electionLock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if !v.isIdleLeader() {
		return nil
	}

	successor := v.findSuccessor(ctx)
	if successor == nil {
		return nil
	}
	stillIdle := v.giveUpEpochIfIdle()
	if !stillIdle {
		return nil
	}

	// An error does not matter if the voter has lost its leadership all the same.
	err := v.Log.TransferLeadership(ctx, successor.id)
	if err != nil && v.Log.LeaderEpoch() != 0 {
		return fmt.Errorf("transferring leadership to %d: %w", successor.id, err)
	}
	return nil
}

// giveUpEpochIfIdle marks an idle leader's epoch as used, so that no campaign begins a term during the transfer.
func (v *Voter) giveUpEpochIfIdle() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.isIdleLeaderLocked() {
		return false
	}
	v.usedEpoch = max(v.usedEpoch, v.Log.LeaderEpoch())
	return true
}

// A probeResult is one voter's answer to Probe. A voter that gives none counts as not campaigning.
type probeResult struct {
	peer        *peer
	campaigning bool
	lastIndex   uint64
}

// findSuccessor returns the first campaigning voter that has every committed entry, or else the campaigning voter
// with the longest log, or nil. It asks the voters now, since the log's own choice may be dead or paused.
func (v *Voter) findSuccessor(ctx context.Context) *peer {
	var probes sync.WaitGroup
	defer probes.Wait()
	ctx, cancel := context.WithTimeout(ctx, v.Settings.probeTimeout())
	defer cancel()
	results := make(chan probeResult, len(v.peers))
	for _, p := range v.peers {
		probes.Go(func() {
			resp, _ := p.client.Probe(ctx, &wire.ProbeRequest{})
			results <- probeResult{peer: p, campaigning: resp.GetCampaigning(), lastIndex: resp.GetLastIndex()}
		})
	}

	var best probeResult
	for range v.peers {
		result := <-results
		if !result.campaigning || result.lastIndex < best.lastIndex {
			continue
		}
		best = result
		if best.lastIndex >= v.Log.Extent().Committed {
			break
		}
	}
	return best.peer
}
