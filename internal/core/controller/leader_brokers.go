package controller

import (
	"context"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/trace"
)

// updateBytes bounds an update that is not a snapshot, so that a broker applies one while the next is committed.
const updateBytes = 4 << 20

func (l *Leader) brokers() (brokers []metadata.Broker) {
	l.core.State.Read(func(img *metadata.Image, _ backend.Position) { brokers = img.Brokers() })
	return brokers
}

func (l *Leader) broker(id metadata.BrokerID) (b metadata.Broker) {
	l.core.State.Read(func(img *metadata.Image, _ backend.Position) { b, _ = img.Broker(id) })
	return b
}

// Expected returns the unfenced brokers. The term must time each one, since it may have died
// together with the last controller.
func (l *Leader) Expected() []backend.Member {
	var members []backend.Member
	for _, b := range l.brokers() {
		if !b.Fenced {
			members = append(members, b.Member())
		}
	}
	return members
}

// Member fences a broker that has died, and unfences one that is ready and has come alive.
func (l *Leader) Member(ctx context.Context, e backend.MemberEvent) (err error) {
	id := e.Member.ID
	if !e.Alive {
		delete(l.alive, e.Member)
		delete(l.drained, e.Member)
		cause := trace.Expire
		if l.broker(id).Fenced {
			cause = trace.Release // it was let go, and has gone
		}
		_, err = l.write(ctx, cause, id, func(d *rules.Decision) { d.Expire(e.Member) })
		return err
	}
	l.alive[e.Member] = true
	if b := l.broker(id); b.Fenced && b.Member() == e.Member && b.Epoch == l.ready[id] {
		req := &api.HeartbeatRequest{Broker: id, BrokerEpoch: b.Epoch}
		_, err = l.write(ctx, trace.Unfence, id, func(d *rules.Decision) { d.Heartbeat(req, rules.Contact{Alive: true}) })
	}
	return err
}

// Register registers a run of a broker.
func (l *Leader) Register(ctx context.Context, req *api.RegisterRequest) (reply *api.RegisterReply, err error) {
	err = l.answer(ctx, trace.Register, req.Broker, func(d *rules.Decision) { reply = d.Register(req) })
	return reply, err
}

// Heartbeat answers a broker that wants to be unfenced or to shut down.
func (l *Leader) Heartbeat(ctx context.Context, req *api.HeartbeatRequest) (reply *api.HeartbeatReply, err error) {
	b := l.broker(req.Broker)
	contact, cause := rules.Contact{Alive: l.alive[b.Member()]}, trace.Unfence
	switch {
	case req.WantShutdown && b.Active():
		cause = trace.Drain
	case req.WantShutdown:
		contact.DrainSeen, cause = l.Seen(l.DrainedAt(b.ID)), trace.Release
	case req.BrokerEpoch == b.Epoch:
		l.ready[b.ID] = b.Epoch
	}
	err = l.answer(ctx, cause, req.Broker, func(d *rules.Decision) { reply = d.Heartbeat(req, contact) })
	return reply, err
}

// DrainedAt returns the position that every active broker must reach before a draining one may stop.
// It is set once, so that a busy log cannot put it off for ever.
func (l *Leader) DrainedAt(id metadata.BrokerID) backend.Position {
	b := l.broker(id)
	at, ok := l.drained[b.Member()]
	if !ok && b.Draining {
		at = l.core.State.Position()
		l.drained[b.Member()] = at
	}
	return at
}

// AlterPartitions answers a leader that wants to change ISRs.
func (l *Leader) AlterPartitions(ctx context.Context, req *api.AlterPartitionsRequest) (reply *api.AlterPartitionsReply, err error) {
	if err := l.answer(ctx, trace.ISR, req.Broker, func(d *rules.Decision) { reply = d.AlterPartitions(req) }); err != nil {
		return nil, err
	}
	reply.Position = l.position()
	return reply, nil
}

// Report notes the position that a broker process has applied. Any goroutine may call it.
func (l *Leader) Report(host *api.Host, at backend.Position) { l.followers.report(host, at) }

// Seen says whether every active broker has applied a position. Any goroutine may call it.
func (l *Leader) Seen(at backend.Position) bool { return l.followers.reached(l.brokers(), at) }

// Update returns what a broker at a position lacks. Any goroutine may call it.
func (l *Leader) Update(from backend.Position) metadata.Update {
	u := l.core.State.Since(from, updateBytes)
	u.Epoch = l.Epoch()
	return u
}

// PushTargets returns the address of each broker process that may be listening, by incarnation.
func (l *Leader) PushTargets() map[uint64]string {
	targets := map[uint64]string{}
	for _, b := range l.brokers() {
		if !b.Fenced || l.alive[b.Member()] {
			targets[b.Incarnation] = b.Addr
		}
	}
	return targets
}
