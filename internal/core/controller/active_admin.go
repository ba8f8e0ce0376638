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

// NewTicket issues a ticket for one change. Any goroutine may call it.
func (a *Active) NewTicket() *api.Ticket {
	id := metadata.NewTopicID()
	ticket := &api.Ticket{Id: id[:]}
	a.core.State.Read(func(img *metadata.Image, _ backend.Position) {
		ticket.LastTombstone = img.LastTombstone()
	})
	return ticket
}

// administer makes an administrator's change, at most once for its ticket.
func (a *Active) administer(ctx context.Context, change rules.Change) (*api.Results, error) {
	var results []*api.Result
	var ticketErr error
	err := a.answer(ctx, reason{cause: trace.Admin}, func(d *rules.Decision) {
		results, ticketErr = d.Once(change)
	})
	if err != nil {
		return nil, err
	}
	if ticketErr != nil {
		return nil, ticketErr
	}
	return &api.Results{Results: results, Position: a.position()}, nil
}

// CreateTopics creates topics.
func (a *Active) CreateTopics(ctx context.Context, req *api.CreateTopicsRequest) (*api.Results, error) {
	return a.administer(ctx, rules.Change{
		Ticket: req.Ticket,
		Items:  len(req.Topics),
		Resume: rules.AlwaysResume,
		Rule:   func(d *rules.Decision) []*api.Result { return d.CreateTopics(req) },
	})
}

// GrowTopics adds partitions.
func (a *Active) GrowTopics(ctx context.Context, req *api.GrowTopicsRequest) (*api.Results, error) {
	// A topic never shrinks, so a retry can undo nothing. But by then the topic's name may belong to another topic.
	byName := func(g *api.Growth) bool { return g.GetTopic().GetName() != "" }
	resume := rules.AlwaysResume
	if slices.ContainsFunc(req.Topics, byName) {
		resume = rules.ResumeIfLatest
	}

	return a.administer(ctx, rules.Change{
		Ticket: req.Ticket,
		Items:  len(req.Topics),
		Resume: resume,
		Rule:   func(d *rules.Decision) []*api.Result { return d.GrowTopics(req) },
	})
}

// DeleteTopics deletes topics. It needs no ticket, since no later topic can have one of their ids.
func (a *Active) DeleteTopics(ctx context.Context, req *api.DeleteTopicsRequest) (*api.Results, error) {
	return a.administer(ctx, rules.Change{
		Rule: func(d *rules.Decision) []*api.Result { return d.DeleteTopics(req) },
	})
}

// ConfigureTopics changes topics' configs.
func (a *Active) ConfigureTopics(ctx context.Context, req *api.ConfigureTopicsRequest) (*api.Results, error) {
	return a.administer(ctx, rules.Change{
		Ticket: req.Ticket,
		Items:  len(req.Topics),
		Resume: rules.ResumeIfLatest,
		Rule:   func(d *rules.Decision) []*api.Result { return d.ConfigureTopics(req) },
	})
}

// Reassign moves partitions.
func (a *Active) Reassign(ctx context.Context, req *api.ReassignRequest) (*api.Results, error) {
	return a.administer(ctx, rules.Change{
		Ticket: req.Ticket,
		Items:  len(req.Moves),
		Resume: rules.ResumeIfLatest,
		Rule:   func(d *rules.Decision) []*api.Result { return d.Reassign(req) },
	})
}

// Unregister forgets a broker.
func (a *Active) Unregister(ctx context.Context, req *api.UnregisterRequest) (*api.Results, error) {
	unregister := func(d *rules.Decision) []*api.Result {
		result := d.Unregister(req.Broker)
		// A retry may find the broker gone, since a new controller finishes what an earlier attempt has begun.
		if req.Ticket.GetRetry() && result.GetCode() == api.BrokerIDNotRegistered {
			result = nil
		}
		return []*api.Result{result}
	}
	return a.administer(ctx, rules.Change{Ticket: req.Ticket, Items: 1, Resume: rules.NeverResume, Rule: unregister})
}

// Elect holds elections.
func (a *Active) Elect(ctx context.Context, req *api.ElectRequest) (*api.ElectReply, error) {
	var topics []*api.TopicElections
	elect := func(d *rules.Decision) []*api.Result {
		topics = d.Elect(req)
		return nil
	}

	change := rules.Change{Ticket: req.Ticket, OwnReply: true, Resume: rules.NeverResume, Rule: elect}
	results, err := a.administer(ctx, change)
	if err != nil {
		return nil, err
	}
	return &api.ElectReply{Topics: topics, Position: results.Position}, nil
}

// Read returns a snapshot of the brokers and of some or all topics.
func (a *Active) Read(ctx context.Context, req *api.ReadRequest) (metadata.Update, error) {
	var u metadata.Update
	if req.AllTopics {
		u = metadata.SnapshotUpdate(a.core.State.Snapshot())
	} else {
		a.core.State.Read(func(img *metadata.Image, at backend.Position) {
			u = metadata.SnapshotUpdate(at, img.Excerpt(req.Topics))
		})
	}
	u.Epoch = a.Epoch()

	writeNothing := func(*rules.Decision) {}
	return u, a.answer(ctx, reason{cause: trace.Admin}, writeNothing)
}

// Maintain makes one periodic pass of elections, and says whether another should follow at once.
func (a *Active) Maintain(ctx context.Context, m rules.Maintenance) (more bool, err error) {
	_, err = a.write(ctx, reason{cause: trace.Maintain}, func(d *rules.Decision) {
		more = d.Maintain(m)
	})
	if err != nil {
		return false, err
	}
	return more, nil
}
