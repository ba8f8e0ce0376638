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

// Register registers an incarnation of a broker.
func (a *Active) Register(ctx context.Context, req *api.RegisterRequest) (*api.RegisterReply, error) {
	var reply *api.RegisterReply
	err := a.answer(ctx, reason{trace.Register, req.Broker}, func(d *rules.Decision) {
		reply = d.Register(req)
	})
	return reply, err
}

// Heartbeat answers a broker that wants to be unfenced or to shut down.
func (a *Active) Heartbeat(ctx context.Context, req *api.HeartbeatRequest) (*api.HeartbeatReply, error) {
	b := a.broker(req.Broker)
	contact := rules.Contact{Alive: a.alive[b.Member()]}

	var cause trace.Cause
	switch {
	case req.WantShutdown && b.Active():
		cause = trace.Drain
	case req.WantShutdown:
		cause = trace.Release
		contact.PeersCaughtUp = a.CaughtUp(a.ShutdownPosition(b.ID))
	default:
		cause = trace.Unfence
		// The broker asks only once, so if it has no session yet, it is unfenced when the session begins.
		if req.BrokerEpoch == b.Epoch {
			a.wantsUnfencing[b.ID] = b.Epoch
		}
	}

	var reply *api.HeartbeatReply
	err := a.answer(ctx, reason{cause, req.Broker}, func(d *rules.Decision) {
		reply = d.Heartbeat(req, contact)
	})
	return reply, err
}

// ShutdownPosition returns the position that every active broker must reach before one in controlled shutdown
// may stop. Kafka calls it the controlled shutdown offset. It is set once, so that a busy log cannot put it off.
func (a *Active) ShutdownPosition(id metadata.BrokerID) backend.Position {
	b := a.broker(id)
	if _, set := a.shutdownPositions[b.Member()]; !set && b.Draining {
		a.shutdownPositions[b.Member()] = a.core.State.Position()
	}
	return a.shutdownPositions[b.Member()]
}

// CaughtUp says whether every active broker has applied a position. Any goroutine may call it.
func (a *Active) CaughtUp(at backend.Position) bool {
	brokers := a.brokers()
	applied := a.reported.of(brokers)
	for _, b := range brokers {
		if b.Active() && applied[b.ID].Compare(at) < 0 {
			return false
		}
	}
	return true
}

// Report notes the position that a broker process has applied. Any goroutine may call it.
func (a *Active) Report(host *api.Host, at backend.Position) { a.reported.note(host, at) }

// Expected returns the unfenced brokers. The term must watch the session of each one, since the broker may have
// died together with the last controller.
func (a *Active) Expected() []backend.Member {
	var members []backend.Member
	for _, b := range a.brokers() {
		if !b.Fenced {
			members = append(members, b.Member())
		}
	}
	return members
}

// LivenessChanged deals with a broker that has come to count as alive, or as dead.
func (a *Active) LivenessChanged(ctx context.Context, e backend.MemberEvent) error {
	if e.Alive {
		return a.cameAlive(ctx, e.Member)
	}
	return a.died(ctx, e.Member)
}

// cameAlive unfences the broker, if it has asked for that already.
func (a *Active) cameAlive(ctx context.Context, m backend.Member) error {
	a.alive[m] = true

	b := a.broker(m.ID)
	waiting := b.Fenced && b.Member() == m && a.wantsUnfencing[b.ID] == b.Epoch
	if !waiting {
		return nil
	}

	req := &api.HeartbeatRequest{Broker: b.ID, BrokerEpoch: b.Epoch}
	_, err := a.write(ctx, reason{trace.Unfence, b.ID}, func(d *rules.Decision) {
		d.Heartbeat(req, rules.Contact{Alive: true})
	})
	return err
}

// died fences the broker.
func (a *Active) died(ctx context.Context, m backend.Member) error {
	delete(a.alive, m)
	delete(a.shutdownPositions, m)

	cause := trace.Expire
	if a.broker(m.ID).Fenced {
		// This is no failure, but the end of a controlled shutdown.
		cause = trace.Release
	}
	_, err := a.write(ctx, reason{cause, m.ID}, func(d *rules.Decision) {
		d.Expire(m)
	})
	return err
}

// AlterPartitions answers a partition leader that wants to change ISRs.
func (a *Active) AlterPartitions(
	ctx context.Context, req *api.AlterPartitionsRequest,
) (*api.AlterPartitionsReply, error) {
	var reply *api.AlterPartitionsReply
	err := a.answer(ctx, reason{trace.ISR, req.Broker}, func(d *rules.Decision) {
		reply = d.AlterPartitions(req)
	})
	if err != nil {
		return nil, err
	}
	reply.Position = a.position()
	return reply, nil
}

// Update returns what a broker at a position lacks. Any goroutine may call it.
func (a *Active) Update(from backend.Position) metadata.Update {
	u := a.core.State.Since(from, updateBytes)
	u.Epoch = a.Epoch()
	return u
}

// PushTargets returns the address of each broker process that may be listening, by incarnation.
func (a *Active) PushTargets() map[uint64]string {
	targets := map[uint64]string{}
	for _, b := range a.brokers() {
		if !b.Fenced || a.alive[b.Member()] {
			targets[b.Incarnation] = b.Addr
		}
	}
	return targets
}

func (a *Active) brokers() []metadata.Broker {
	var brokers []metadata.Broker
	a.core.State.Read(func(img *metadata.Image, _ backend.Position) {
		brokers = img.Brokers()
	})
	return brokers
}

// broker returns a registration, or the zero Broker if there is none.
func (a *Active) broker(id metadata.BrokerID) metadata.Broker {
	var b metadata.Broker
	a.core.State.Read(func(img *metadata.Image, _ backend.Position) {
		b, _ = img.Broker(id)
	})
	return b
}
