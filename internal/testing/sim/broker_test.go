package sim

import (
	"context"
	"errors"
	"strconv"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/broker"
	"github.com/kctl/kctl/internal/core/controller"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/testing/memstore"
)

// A brokerRun stands in for the goroutines of a broker.Host.
type brokerRun struct {
	process
	w        *world
	member   backend.Member
	host     *api.Host
	view     *broker.View
	life     *broker.Lifecycle
	expander broker.Expander
	stopping bool

	node       *memstore.Node
	session    backend.Session
	link       backend.Controller
	lifeLine   line
	isrLine    line
	answered   backend.Position
	lastUpdate instant
}

func (w *world) startBroker(id int32) {
	m := backend.Member{ID: id, Incarnation: w.random.Uint64() | 1}
	b := &brokerRun{
		w: w, member: m, host: &api.Host{Incarnation: m.Incarnation, Brokers: []int32{id}}, view: broker.NewView(),
		life: broker.NewLifecycle(&api.RegisterRequest{
			ClusterId: clusterID, Broker: id, Incarnation: m.Incarnation, Addr: strconv.Itoa(int(id)), Rack: strconv.Itoa(int(id % 3)),
		}),
		expander: broker.Expander{Incarnation: m.Incarnation}, node: w.store.Open(backend.Node{ID: id}), lastUpdate: w.now,
	}
	w.brokers[id] = b
	w.note("broker %v starts", m)
	w.tick(&b.process, b.tick)
}

func (b *brokerRun) tick() {
	w := b.w
	if b.life.Done() {
		w.store.Expire(b.member)
		b.exit()
		return
	}
	b.keepSession()
	if active, ok := w.store.Controller(); ok && active.Epoch > b.link.Epoch && !w.mishap(40) {
		b.link, b.lifeLine.busyUntil, b.isrLine.busyUntil = active, 0, 0
		b.view.See(active.Epoch)
	}
	if b.link.Epoch == 0 {
		return
	}
	c := w.controllers[b.link.ID]
	if w.mode == memstore.Log {
		from, seen := b.view.Position(), b.view.Epoch()
		w.send(&c.process, func() { c.fetch(b, from, seen) })
	} else if w.now > b.lastUpdate+5*failureTimeout && !b.stopping {
		b.life.Doubt()
		b.lastUpdate = w.now
	}
	if b.lifeLine.idle(w) {
		b.ask(c)
	}
	if b.isrLine.idle(w) && w.plant != neverExpand {
		b.expand(c)
	}
}

func (b *brokerRun) keepSession() {
	if b.session != nil {
		select {
		case <-b.session.Done():
		default:
			return
		}
	}
	if !b.w.mishap(50) {
		b.session, _ = b.node.Join(context.Background(), b.member) // only a closed node fails
	}
}

func (b *brokerRun) ask(c *controllerRun) {
	var registration *api.RegisterRequest
	var heartbeat *api.HeartbeatRequest
	epoch := b.link.Epoch
	b.view.Read(func(img *metadata.Image, _ backend.Position) { registration, heartbeat = b.life.Next(img, epoch) })
	switch {
	case registration != nil:
		b.lifeLine.call(b.w, &b.process, &c.process, func() func() {
			reply, ok := answer(c, (*controller.Leader).Register, registration)
			if !ok {
				return nil
			}
			return func() {
				if err := b.life.Registered(reply); err != nil && reply.Result.Code != api.DuplicateBrokerRegistration {
					b.w.audit.fail(convergence, "broker %v would exit: %v", b.member, err)
				}
			}
		})
	case heartbeat != nil:
		b.lifeLine.call(b.w, &b.process, &c.process, func() func() {
			reply, ok := c.heartbeat(heartbeat)
			if !ok {
				return nil
			}
			return func() { b.life.Answered(heartbeat, reply, epoch) }
		})
	}
}

func (b *brokerRun) expand(c *controllerRun) {
	var requests []*api.AlterPartitionsRequest
	b.view.Read(func(img *metadata.Image, at backend.Position) {
		if at.Compare(b.answered) >= 0 {
			requests = b.expander.Requests(img)
		}
	})
	for _, req := range requests {
		b.isrLine.call(b.w, &b.process, &c.process, func() func() {
			reply, ok := answer(c, (*controller.Leader).AlterPartitions, req)
			if !ok {
				return nil
			}
			return func() { b.answered = reply.Position.Value() }
		})
	}
}

func (b *brokerRun) accept(u metadata.Update) error {
	before, seen := b.view.Position(), b.view.Epoch()
	err := b.view.Accept(u)
	b.w.audit.usable(err)
	switch {
	case errors.Is(err, broker.ErrStaleEpoch):
		b.w.count("stale update refused", b.member.ID)
	case err != nil:
	case u.Epoch < seen:
		b.w.audit.fail(oneController, "broker %v took an update of epoch %d after seeing %d", b.member, u.Epoch, seen)
	default:
		if b.lastUpdate = b.w.now; u.Snapshot && before.Epoch == u.Epoch {
			b.w.count("snapshot within a term", b.member.ID)
		}
		if len(u.Chunks) > 0 {
			b.w.note("broker %d goes from %v to %v", b.member.ID, before, b.view.Position())
			b.w.audit.checkView(b.member, b.view.State, before)
		}
	}
	return err
}

// exit ends the run. The next may start before this one's session has expired.
func (b *brokerRun) exit() {
	b.dead = true
	b.w.after(b.w.upTo(3*failureTimeout), func() { b.w.startBroker(b.member.ID) })
}

func (b *brokerRun) crash() {
	if !b.dead {
		b.w.count("broker crash", b.member.ID)
		b.w.after(failureTimeout, func() { b.w.store.Expire(b.member) })
		b.exit()
	}
}

func (b *brokerRun) pause() {
	b.w.count("broker pause", b.member.ID)
	b.pausedUntil = b.w.now + b.w.upTo(3*failureTimeout)
	b.w.after(failureTimeout, func() {
		if b.pausedUntil > b.w.now {
			b.w.store.Expire(b.member)
		}
	})
}

func (b *brokerRun) stop() {
	b.w.count("broker stop", b.member.ID)
	b.stopping = true
	b.life.Stop()
}

func (b *brokerRun) loseSession() {
	b.w.count("session lost", b.member.ID)
	b.w.store.Expire(b.member)
}
