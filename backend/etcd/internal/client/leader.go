package client

import (
	"context"
	"fmt"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/internal/wait"
)

// FollowLeader has the Client move to etcd's leader from now on, since a distant follower would only forward
// writes there. It moves once in a raft term, so that a leader which fails this Client does not draw it back.
func (c *Client) FollowLeader() {
	if len(c.conns) > 1 {
		c.tasks.Go(c.followLeader)
	}
}

func (c *Client) followLeader() {
	var movedInTerm uint64
	for c.life.Err() == nil {
		r := c.currentRoute()
		leader, raftTerm := c.findLeader(r.ctx)
		if raftTerm == 0 {
			wait.For(c.life, c.config.TTL/ticksPerTTL)
			continue
		}
		if raftTerm > movedInTerm {
			moved := c.moveToLeader(r, leader)
			if moved {
				movedInTerm = raftTerm
			}
		}
		// A new raft term ends the route, so there is nothing to ask until then.
		<-r.ctx.Done()
	}
}

// findLeader returns the first member to say that it leads, and its raft term. The term is 0 if none says so.
func (c *Client) findLeader(ctx context.Context) (leader int, raftTerm uint64) {
	ctx, cancel := context.WithTimeout(ctx, c.config.TTL)
	defer cancel()

	var asking sync.WaitGroup
	var first sync.Once
	for member := range c.conns {
		asking.Go(func() {
			status := c.statusOf(ctx, member)
			if status == nil || !leads(status) {
				return
			}
			first.Do(func() {
				leader = member
				raftTerm = status.RaftTerm
			})
			cancel()
		})
	}
	asking.Wait()
	return leader, raftTerm
}

// statusOf returns nil if the member does not answer.
func (c *Client) statusOf(ctx context.Context, member int) *pb.StatusResponse {
	var status *pb.StatusResponse
	_, _ = c.callMember(ctx, member, controlConn, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		status, err = pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
		return err
	})
	return status
}

func leads(status *pb.StatusResponse) bool {
	return status.Leader == status.GetHeader().GetMemberId()
}

// moveToLeader replaces r with a route to the leader. It returns false if r is no longer the current route.
func (c *Client) moveToLeader(r *route, leader int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.route != r {
		return false
	}
	if r.member != leader {
		r.end(fmt.Errorf("%w: moving to etcd's leader", modes.ErrTransient))
		c.preferred = leader
		c.route = c.newRoute(leader)
	}
	return true
}

// AwaitLeader waits until a majority of the members answer and all of those follow one leader,
// and returns its index in config.Addrs.
func AwaitLeader(ctx context.Context, config Config, dial Dialer) (int, error) {
	var leader int
	err := modes.Retry(ctx, func() (err error) {
		leader, err = agreedLeader(Statuses(ctx, config, dial))
		return err
	})
	return leader, err
}

// Statuses asks each member for its status, which is nil for a member that is down or paused.
// The connections are new, so that none is backing off from a member that has just returned.
func Statuses(ctx context.Context, config Config, dial Dialer) []*pb.StatusResponse {
	ctx, cancel := context.WithTimeout(ctx, config.TTL)
	defer cancel()

	statuses := make([]*pb.StatusResponse, len(config.Addrs))
	var asking sync.WaitGroup
	for i, addr := range config.Addrs {
		asking.Go(func() {
			conn, err := newConn(config, addr, dial)
			if err != nil {
				return
			}
			defer conn.Close()
			statuses[i], _ = pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
		})
	}
	asking.Wait()
	return statuses
}

func agreedLeader(statuses []*pb.StatusResponse) (int, error) {
	leader := -1
	answering := 0
	followed := map[uint64]bool{}
	for i, status := range statuses {
		if status == nil {
			continue
		}
		answering++
		followed[status.Leader] = true
		if leads(status) {
			leader = i
		}
	}

	if leader < 0 || len(followed) > 1 || answering <= len(statuses)/2 {
		return 0, fmt.Errorf("%w: %d of %d etcd members answer, and they follow no one leader",
			modes.ErrTransient, answering, len(statuses))
	}
	return leader, nil
}

// MajorityLeader returns the index of the member that leads, and that a majority follows.
func MajorityLeader(statuses []*pb.StatusResponse) (int, error) {
	followers := map[uint64]int{}
	for _, status := range statuses {
		followers[status.GetLeader()]++
	}
	for i, status := range statuses {
		if status != nil && leads(status) && followers[status.Leader] > len(statuses)/2 {
			return i, nil
		}
	}
	return 0, fmt.Errorf("no majority of the %d etcd members follows one leader", len(statuses))
}
