package local

import (
	"context"
	"fmt"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/zk/internal/client"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/wait"
)

// AwaitLeader waits until every member that runs is serving, and they are a quorum with one leader.
// It returns the leader's index. It polls, which is all that ZooKeeper offers; nothing that is measured waits for it.
func (e *Ensemble) AwaitLeader(ctx context.Context, c *client.Client) (int, error) {
	var leader int
	err := wait.Until(ctx, 25*time.Millisecond, func() (err error) {
		leader, err = e.agreedLeader(c.Statuses(ctx))
		return err
	})
	return leader, err
}

func (e *Ensemble) agreedLeader(statuses []client.Status) (int, error) {
	var leaders []int
	serving := 0
	for i, status := range statuses {
		switch status.Mode() {
		case "leader", "standalone":
			leaders = append(leaders, i)
			serving++
		case "follower":
			serving++
		default:
			if status.Answered() || isRunning(e.members[i]) {
				return 0, fmt.Errorf("ZooKeeper member %d is not serving", i+1)
			}
		}
	}

	if len(leaders) != 1 || serving <= len(e.members)/2 {
		return 0, fmt.Errorf("%d of %d ZooKeeper members are serving, with %d leaders", serving, len(e.members), len(leaders))
	}
	return leaders[0], nil
}

// isRunning tells a member that is still starting, and has no port open, from one that is dead or paused.
func isRunning(m backend.StoreMember) bool { return host.RunsWith(ConfigFile(m)) }
