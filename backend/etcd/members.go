package etcd

import (
	"context"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/internal/modes"
)

// A membership is the lease to which a member's key is attached. It is a [backend.Session].
type membership struct {
	lease *client.Lease
}

func (m membership) Done() <-chan struct{} { return m.lease.Context().Done() }

func (m membership) Leave(ctx context.Context) error { return m.lease.Revoke(ctx) }

// Join moves the member's key to a new lease, so a key left over from its last session is no obstacle.
func (c *coordinator) Join(ctx context.Context, m backend.Member) (backend.Session, error) {
	for {
		lease, err := c.client.Grant(ctx)
		if err != nil {
			return nil, fmt.Errorf("joining: %w", err)
		}
		attached, err := c.attach(ctx, c.layout.member(m), lease)
		if attached {
			return membership{lease}, nil
		}

		lease.End(client.ErrReleased)
		if err != nil && !client.IsLeaseLost(err) {
			return nil, fmt.Errorf("joining: %w", err)
		}
	}
}

// attach puts key on lease, unless the key has changed since the lease was granted. Without that test,
// the late request of an abandoned Join could move a live member onto a lease that nobody keeps alive.
func (c *coordinator) attach(ctx context.Context, key client.Range, lease *client.Lease) (attached bool, err error) {
	ctx, cancel := modes.EndWith(ctx, lease.Context())
	defer cancel()
	reply, err := c.client.RetryTxn(ctx, &pb.TxnRequest{
		Compare: []*pb.Compare{c.layout.marker().Holds(c.marker), key.UnchangedSince(lease.Revision)},
		Success: []*pb.RequestOp{key.PutWithLease(nil, lease.ID)},
		Failure: []*pb.RequestOp{key.Get(), c.layout.marker().Get()},
	})
	if err != nil {
		return false, err
	}
	if reply.Succeeded {
		return true, nil
	}

	member := client.Got(reply, 0)
	marker := client.Got(reply, 1)
	if err := c.verifyMarker(marker); err != nil {
		return false, err
	}
	// The key is on this lease if an earlier try landed and its reply was lost.
	return member.GetLease() == lease.ID, nil
}

// Members is how the controller learns which brokers are alive.
func (t *term) Members(expected []backend.Member) <-chan backend.MemberEvent {
	feed := modes.NewMemberFeed(expected)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tasks.Go(func() { feed.Run(t.lease.Context()) })
	t.tasks.Go(func() {
		// A controller that cannot see brokers die must make way for one that can.
		err := t.watchMembers(feed)
		t.lease.End(err)
	})
	return feed.Events()
}

// watchMembers returns only with an error.
func (t *term) watchMembers(feed *modes.MemberFeed) error {
	prefix := t.node.layout.members()
	parse := func(kv *mvccpb.KeyValue) (backend.Member, bool) {
		return modes.ParseMember(string(kv.Key[len(prefix):]))
	}

	return t.node.client.Watch(t.lease.Context(), client.Prefix(prefix), client.Watcher{
		Listed: func(kvs []*mvccpb.KeyValue) bool {
			var live []backend.Member
			for _, kv := range kvs {
				if m, ok := parse(kv); ok {
					live = append(live, m)
				}
			}
			feed.Set(live)
			return true
		},
		Changed: func(e *mvccpb.Event) bool {
			if m, ok := parse(e.Kv); ok {
				feed.Update(backend.MemberEvent{Member: m, Alive: e.Type == mvccpb.Event_PUT})
			}
			return true
		},
	})
}
