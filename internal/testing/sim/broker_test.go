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

// A brokerProcess stands in for the goroutines of a broker.Host.
type brokerProcess struct {
	process

	w      *world
	member backend.Member
	host   *api.Host

	view      *broker.View
	lifecycle *broker.Lifecycle
	expander  broker.Expander
	stopping  bool

	node    *memstore.Node
	session backend.Session
	// controller is the latest that the broker has heard of.
	controller      backend.Controller
	lifecycleCaller caller
	isrCaller       caller
	lastUpdate      instant
}

func (w *world) startBroker(id int32) {
	m := backend.Member{ID: id, Incarnation: w.random.Uint64() | 1}
	registration := &api.RegisterRequest{
		ClusterId:   clusterID,
		Broker:      id,
		Incarnation: m.Incarnation,
		Addr:        strconv.Itoa(int(id)),
		Rack:        strconv.Itoa(int(id % 3)),
	}
	b := &brokerProcess{
		w:          w,
		member:     m,
		host:       &api.Host{Incarnation: m.Incarnation, Brokers: []int32{id}},
		view:       broker.NewView(),
		lifecycle:  broker.NewLifecycle(registration),
		expander:   broker.Expander{Incarnation: m.Incarnation},
		node:       w.store.Open(backend.Node{ID: id}),
		lastUpdate: w.now,
	}
	b.lifecycleCaller = caller{w: w, process: &b.process}
	b.isrCaller = caller{w: w, process: &b.process}

	w.brokers[id] = b
	w.note("broker %v starts", m)
	w.everyTick(&b.process, b.tick)
}

func (b *brokerProcess) tick() {
	w := b.w
	if b.lifecycle.Done() {
		w.store.Expire(b.member)
		b.exit()
		return
	}

	b.keepSession()
	b.findController()
	if b.controller.Epoch == 0 {
		return
	}
	c := w.controllers[b.controller.ID]

	if w.mode == memstore.Log {
		b.fetch(c)
	} else {
		b.checkPushes()
	}
	if b.lifecycleCaller.idle() {
		b.sendNextRequest(c)
	}
	if b.isrCaller.idle() && w.bug != neverExpand {
		b.expandISRs(c)
	}
}

func (b *brokerProcess) hasSession() bool {
	if b.session == nil {
		return false
	}
	select {
	case <-b.session.Done():
		return false
	default:
		return true
	}
}

func (b *brokerProcess) keepSession() {
	if b.hasSession() || b.w.chance(50) {
		return
	}
	b.session, _ = b.node.Join(context.Background(), b.member) // Only a closed node fails.
}

// findController turns to a new controller, though perhaps only in a later tick.
func (b *brokerProcess) findController() {
	active, ok := b.w.store.Controller()
	if !ok || active.Epoch <= b.controller.Epoch || b.w.chance(40) {
		return
	}
	b.controller = active
	b.lifecycleCaller.abandon()
	b.isrCaller.abandon()
	b.view.NoteEpoch(active.Epoch)
}

func (b *brokerProcess) fetch(c *controllerProcess) {
	from := b.view.Position()
	highestEpoch := b.view.Epoch()
	b.w.send(&c.process, func() { c.answerFetch(b, from, highestEpoch) })
}

// checkPushes registers again when no push has come for a long time.
func (b *brokerProcess) checkPushes() {
	if b.w.now > b.lastUpdate+5*failureTimeout && !b.stopping {
		b.lifecycle.RegisterAgain()
		b.lastUpdate = b.w.now
	}
}

func (b *brokerProcess) sendNextRequest(c *controllerProcess) {
	next := b.lifecycle.Next(imageOf(b.view.State), b.controller.Epoch)
	switch {
	case next.Register != nil:
		b.register(c, next.Register)
	case next.Heartbeat != nil:
		b.heartbeat(c, next.Heartbeat)
	}
}

func (b *brokerProcess) register(c *controllerProcess, req *api.RegisterRequest) {
	b.lifecycleCaller.call(&c.process, func() (onReply func()) {
		reply, ok := answer(c, (*controller.Active).Register, req)
		if !ok {
			return nil
		}
		return func() {
			refusal := b.lifecycle.Registered(reply)
			if refusal != nil && reply.Result.Code != api.DuplicateBrokerRegistration {
				b.w.audit.fail(convergence, "broker %v would exit: %v", b.member, refusal)
			}
		}
	})
}

func (b *brokerProcess) heartbeat(c *controllerProcess, req *api.HeartbeatRequest) {
	controllerEpoch := b.controller.Epoch
	b.lifecycleCaller.call(&c.process, func() (onReply func()) {
		reply, ok := c.answerHeartbeat(req)
		if !ok {
			return nil
		}
		return func() { b.lifecycle.Answered(req, reply, controllerEpoch) }
	})
}

func (b *brokerProcess) expandISRs(c *controllerProcess) {
	for _, req := range b.expander.Requests(imageOf(b.view.State), b.view.Position()) {
		b.isrCaller.call(&c.process, func() (onReply func()) {
			reply, ok := answer(c, (*controller.Active).AlterPartitions, req)
			if !ok {
				return nil
			}
			return func() { b.expander.Answered(reply) }
		})
	}
}

// accept gives the view an update, and audits what becomes of it.
func (b *brokerProcess) accept(u metadata.Update) error {
	w := b.w
	before := b.view.Position()
	highestEpoch := b.view.Epoch()

	err := b.view.Accept(u)
	w.audit.checkUsable(err)
	if errors.Is(err, broker.ErrStaleEpoch) {
		w.count("stale update refused", b.member.ID)
	}
	if err != nil {
		return err
	}

	if u.Epoch < highestEpoch {
		w.audit.fail(oneController, "broker %v took an update of epoch %d after seeing %d", b.member, u.Epoch, highestEpoch)
	}
	b.lastUpdate = w.now
	if u.Snapshot && before.Epoch == u.Epoch {
		w.count("snapshot within a term", b.member.ID)
	}
	if len(u.Chunks) > 0 {
		w.note("broker %d goes from %v to %v", b.member.ID, before, b.view.Position())
		w.audit.checkView(b.member, b.view.State, before)
	}
	return nil
}

// exit ends the process. The next may start before this one's session has expired.
func (b *brokerProcess) exit() {
	b.dead = true
	b.w.after(b.w.upTo(3*failureTimeout), func() { b.w.startBroker(b.member.ID) })
}

func (b *brokerProcess) crash() {
	if b.dead {
		return
	}
	b.w.count("broker crash", b.member.ID)
	b.w.after(failureTimeout, func() { b.w.store.Expire(b.member) })
	b.exit()
}

func (b *brokerProcess) pause() {
	b.w.count("broker pause", b.member.ID)
	b.pausedUntil = b.w.now + b.w.upTo(3*failureTimeout)
	b.w.after(failureTimeout, func() {
		if b.pausedUntil > b.w.now {
			b.w.store.Expire(b.member)
		}
	})
}

func (b *brokerProcess) stop() {
	b.w.count("broker stop", b.member.ID)
	b.stopping = true
	b.lifecycle.Stop()
}

func (b *brokerProcess) loseSession() {
	b.w.count("session lost", b.member.ID)
	b.w.store.Expire(b.member)
}
