package zk

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/zk/internal/client"
)

// A membership is one member's ephemeral znode. It is a [backend.Session].
//
// The members of one node share a ZooKeeper session, since they live and die with one process,
// and an ensemble limits the connections from a host.
type membership struct {
	life context.Context
	end  context.CancelFunc

	gone      chan struct{} // closed once the znode has been deleted, or cannot be
	deleteErr error
}

func (m *membership) Done() <-chan struct{} { return m.life.Done() }

func (m *membership) Leave(ctx context.Context) error {
	m.end()
	select {
	case <-m.gone:
		return m.deleteErr
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Join creates the member's znode. It first ends any earlier membership of that member on this node.
func (c *coordinator) Join(ctx context.Context, member backend.Member) (backend.Session, error) {
	path := c.layout.member(member)
	m := &membership{gone: make(chan struct{})}
	m.life, m.end = context.WithCancel(c.client.Context())
	earlier := c.replaceMembership(member, m)

	created := make(chan error, 1)
	c.client.Go(func() {
		if earlier != nil {
			// The earlier membership deletes the same path, so it must have finished before this one begins.
			earlier.end()
			<-earlier.gone
		}
		m.deleteErr = c.keepZnode(m, path, created)
		close(m.gone)
		c.forgetMembership(member, m)
	})

	var err error
	select {
	case err = <-created:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		m.end()
		return nil, fmt.Errorf("creating %s: %w", path, err)
	}
	return m, nil
}

// replaceMembership records m, and returns the member's earlier membership, if it has one.
func (c *coordinator) replaceMembership(member backend.Member, m *membership) *membership {
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier := c.memberships[member]
	c.memberships[member] = m
	return earlier
}

func (c *coordinator) forgetMembership(member backend.Member, m *membership) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.memberships[member] == m {
		delete(c.memberships, member)
	}
}

// keepZnode creates a member's znode, says on created how that went, and deletes the znode when m ends.
// The session outlives m, so the deletion goes on even if Join or Leave has stopped waiting.
func (c *coordinator) keepZnode(m *membership, path string, created chan<- error) error {
	var session *client.Session
	err := modes.Retry(m.life, func() error {
		session = c.client.Control.Session()
		return client.RetryOn(c.createMemberZnode(m.life, session, path), client.ErrExpired)
	})
	created <- err
	if err == nil {
		select {
		case <-m.life.Done():
		case <-session.Context().Done():
		}
	}
	m.end()

	// Even a creation that failed may have landed.
	return deleteEphemeral(session, path)
}

func (c *coordinator) createMemberZnode(ctx context.Context, session *client.Session, path string) error {
	create := c.layout.createEphemeral(path, nil)
	err := client.Multi{create}.Apply(ctx, session)
	if errors.Is(err, zk.ErrNoNode) {
		return client.Missing(c.layout.members)
	}
	if !errors.Is(err, zk.ErrNodeExists) {
		return err
	}

	// The name holds the incarnation, so the znode is this member's own. It is from a try whose reply was lost, or
	// from an old session that would take it along as it expires. One multi replaces it, so no watcher sees a gap.
	err = client.Multi{client.Delete(path), create}.Apply(ctx, session)
	return client.RetryOn(err, zk.ErrNoNode)
}

// deleteEphemeral tries for as long as the session lasts. The end of the session deletes the znode too.
func deleteEphemeral(session *client.Session, path string) error {
	ctx := session.Context()
	deletion := client.Multi{client.Delete(path)}
	err := modes.Retry(ctx, func() error { return deletion.Apply(ctx, session) })
	if err == nil || ctx.Err() != nil || errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	return fmt.Errorf("deleting %s: %w", path, err)
}

// Members is how the controller learns which brokers are alive.
func (t *term) Members(expected []backend.Member) <-chan backend.MemberEvent {
	feed := modes.NewMemberFeed(expected)
	t.node.client.Go(func() { feed.Run(t.session.Context()) })
	t.node.client.Go(func() {
		// A controller that cannot see brokers die must make way for one that can.
		err := t.watchMembers(feed)
		t.session.End(err)
	})
	return feed.Events()
}

// watchMembers returns only with an error.
// It reads on the session that won the election, and so sees every member that joined before that.
func (t *term) watchMembers(feed *modes.MemberFeed) error {
	ctx := t.session.Context()
	path := t.node.layout.members
	for {
		members, err := client.Read(ctx, t.session, path, client.WatchChildren)
		if err != nil {
			return err
		}
		if !members.Found {
			return client.Missing(path)
		}

		live := make([]backend.Member, 0, len(members.Children))
		for _, name := range members.Children {
			if m, ok := modes.ParseMember(name); ok {
				live = append(live, m)
			}
		}
		feed.Set(live)
		members.AwaitChange(ctx)
	}
}
