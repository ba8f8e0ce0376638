package controller

import (
	"context"
	"slices"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/trace"
)

func (l *Leader) position() *api.Position { return api.NewPosition(l.core.State.Position()) }

// NewTicket issues a ticket for one change. Any goroutine may call it.
func (l *Leader) NewTicket() *api.Ticket {
	id := metadata.NewTopicID()
	ticket := &api.Ticket{Id: id[:]}
	l.core.State.Read(func(img *metadata.Image, _ backend.Position) { ticket.LastTombstone = img.LastTombstone() })
	return ticket
}

func (l *Leader) administer(ctx context.Context, change rules.Change) (*api.Results, error) {
	var results []*api.Result
	var repeated error
	err := l.answer(ctx, trace.Admin, 0, func(d *rules.Decision) { results, repeated = d.Once(change) })
	if err != nil {
		return nil, err
	}
	if repeated != nil {
		return nil, repeated
	}
	return &api.Results{Results: results, Position: l.position()}, nil
}

// CreateTopics creates topics.
func (l *Leader) CreateTopics(ctx context.Context, req *api.CreateTopicsRequest) (*api.Results, error) {
	return l.administer(ctx, rules.Change{
		Ticket: req.Ticket,
		Items:  len(req.Topics),
		Resume: rules.AlwaysResume,
		Rule:   func(d *rules.Decision) []*api.Result { return d.CreateTopics(req) },
	})
}

// GrowTopics adds partitions.
func (l *Leader) GrowTopics(ctx context.Context, req *api.GrowTopicsRequest) (*api.Results, error) {
	// A topic never shrinks, but by the time of a retry its name may belong to another.
	resume := rules.AlwaysResume
	if slices.ContainsFunc(req.Topics, func(g *api.Growth) bool { return g.GetTopic().GetName() != "" }) {
		resume = rules.ResumeIfLatest
	}
	return l.administer(ctx, rules.Change{
		Ticket: req.Ticket,
		Items:  len(req.Topics),
		Resume: resume,
		Rule:   func(d *rules.Decision) []*api.Result { return d.GrowTopics(req) },
	})
}

// DeleteTopics deletes topics. It needs no ticket, since no later topic can have one of their ids.
func (l *Leader) DeleteTopics(ctx context.Context, req *api.DeleteTopicsRequest) (*api.Results, error) {
	return l.administer(ctx, rules.Change{Rule: func(d *rules.Decision) []*api.Result { return d.DeleteTopics(req) }})
}

// ConfigureTopics changes topics' configs.
func (l *Leader) ConfigureTopics(ctx context.Context, req *api.ConfigureTopicsRequest) (*api.Results, error) {
	return l.administer(ctx, rules.Change{
		Ticket: req.Ticket,
		Items:  len(req.Topics),
		Resume: rules.ResumeIfLatest,
		Rule:   func(d *rules.Decision) []*api.Result { return d.ConfigureTopics(req) },
	})
}

// Reassign moves partitions.
func (l *Leader) Reassign(ctx context.Context, req *api.ReassignRequest) (*api.Results, error) {
	return l.administer(ctx, rules.Change{
		Ticket: req.Ticket,
		Items:  len(req.Moves),
		Resume: rules.ResumeIfLatest,
		Rule:   func(d *rules.Decision) []*api.Result { return d.Reassign(req) },
	})
}

// Unregister forgets a broker.
func (l *Leader) Unregister(ctx context.Context, req *api.UnregisterRequest) (*api.Results, error) {
	unregister := func(d *rules.Decision) []*api.Result {
		result := d.Unregister(req.Broker)
		if req.Ticket.GetRetry() && result.GetCode() == api.BrokerIDNotRegistered {
			result = nil // a successor finishes what an earlier attempt has begun
		}
		return []*api.Result{result}
	}
	return l.administer(ctx, rules.Change{Ticket: req.Ticket, Items: 1, Rule: unregister})
}

// Elect holds elections.
func (l *Leader) Elect(ctx context.Context, req *api.ElectRequest) (*api.ElectReply, error) {
	var topics []*api.TopicElections
	elect := func(d *rules.Decision) []*api.Result {
		topics = d.Elect(req)
		return nil
	}
	results, err := l.administer(ctx, rules.Change{Ticket: req.Ticket, OwnReply: true, Rule: elect})
	if err != nil {
		return nil, err
	}
	return &api.ElectReply{Topics: topics, Position: results.Position}, nil
}

// Read returns a snapshot of the brokers and of some or all topics.
func (l *Leader) Read(ctx context.Context, req *api.ReadRequest) (u metadata.Update, err error) {
	if req.AllTopics {
		u = metadata.SnapshotUpdate(l.core.State.Snapshot())
	} else {
		l.core.State.Read(func(img *metadata.Image, at backend.Position) {
			u = metadata.SnapshotUpdate(at, img.Excerpt(req.Topics))
		})
	}
	u.Epoch = l.Epoch()
	return u, l.answer(ctx, trace.Admin, 0, func(*rules.Decision) {})
}

// Maintain makes one periodic pass of elections, and says whether another should follow at once.
func (l *Leader) Maintain(ctx context.Context, rebalance bool) (more bool, err error) {
	_, err = l.write(ctx, trace.Maintain, 0, func(d *rules.Decision) { more = d.Maintain(rebalance) })
	return more && err == nil, err
}
