package harness

import (
	"context"
	"fmt"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/wait"
)

const leaderPollInterval = 25 * time.Millisecond

// AwaitStoreLeader waits until the fleet's running members of a store follow one leader, and returns its name.
// While the network has faults, some member may never do so, and a majority is enough.
func (f *Fleet) AwaitStoreLeader(ctx context.Context, store backend.Store) (string, error) {
	if !f.Faults().None() {
		return AwaitMajorityLeader(ctx, store)
	}
	return leaderName(store.Leader(ctx))
}

// AwaitMajorityLeader waits until a majority of a store's members follows one leader, and returns its name.
// Of a store that is no [backend.MajorityReader], it needs all running members to do so.
func AwaitMajorityLeader(ctx context.Context, store backend.Store) (string, error) {
	reader, ok := store.(backend.MajorityReader)
	if !ok {
		return leaderName(store.Leader(ctx))
	}
	var index int
	err := wait.Until(ctx, leaderPollInterval, func() (err error) {
		index, err = reader.MajorityLeader(ctx)
		return err
	})
	return leaderName(index, err)
}

func leaderName(index int, err error) (string, error) {
	if err != nil {
		return "", fmt.Errorf("find the store's leader: %w", err)
	}
	return datadir.StoreName(index), nil
}
