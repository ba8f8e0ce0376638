package sim

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/broker"
	"github.com/kctl/kctl/internal/core/controller"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/testing/memstore"
)

// A controllerProcess stands in for the goroutines around a controller.Active.
type controllerProcess struct {
	process

	w     *world
	id    int32
	state *metadata.State
	node  *memstore.Node

	// The rest belongs to the present term. On a standby, term and active are nil.
	term           *faultyTerm
	active         *controller.Active
	sessionChanges []backend.MemberEvent
	pushers        map[uint64]*pusher // by incarnation
}

// A pusher stands in for the goroutine that pushes to one broker process.
type pusher struct {
	caller caller
	from   backend.Position
	// keepAliveAt is when a push is due even if nothing has changed.
	keepAliveAt instant
}

// restart makes the next push the whole image.
func (p *pusher) restart() { p.from = backend.Position{Epoch: -1} }

func newCore(state *metadata.State) controller.Core {
	policy := rules.Policy{MaxPartitions: 1000, MaxPartitionsPerRequest: 1000}
	return controller.Core{ClusterID: clusterID, State: state, Policy: policy}
}

func (w *world) startController(id int32) {
	// So little is retained that a broker that lags often needs a snapshot.
	retain := 2000 << w.random.IntN(5)
	c := &controllerProcess{w: w, id: id, state: metadata.NewState(retain)}
	c.node = w.store.Open(backend.Node{ID: id, State: c.state})
	w.controllers[id] = c
	w.everyTick(&c.process, c.tick)
}

// holdsTerm says whether the store takes this process for the controller, whatever the process believes.
func (c *controllerProcess) holdsTerm() bool {
	holder, ok := c.w.store.Controller()
	return ok && c.term != nil && holder.Epoch == c.term.Epoch()
}

func (c *controllerProcess) tick() {
	w := c.w
	if !c.holdsTerm() && !w.chance(60) {
		_, err := c.node.CatchUp(1 + w.random.IntN(8))
		w.audit.checkUsable(err)
	}

	if c.active == nil {
		if _, taken := w.store.Controller(); !taken {
			c.takeOver()
		}
		return
	}
	// A deposed controller may take long to notice, and is a zombie until then.
	if !c.holdsTerm() && !w.chance(85) {
		c.resign()
		return
	}

	c.handleSessionChanges()
	if w.chance(3) {
		c.maintain()
	}
	if w.mode == memstore.Keys && c.active != nil {
		c.pushToAll()
	}
}

func (c *controllerProcess) takeOver() {
	c.term = &faultyTerm{Term: c.node.Grant(), c: c}
	c.w.count("election", c.id)

	active, err := controller.TakeOver(context.Background(), c.term, newCore(c.state))
	c.w.audit.checkUsable(err)
	if err != nil {
		c.resign()
		return
	}

	c.active = active
	c.sessionChanges = nil
	c.pushers = map[uint64]*pusher{}
	c.term.Watch(active.Expected())
	c.w.audit.checkTakeover(c.state)
}

func (c *controllerProcess) resign() {
	_ = c.term.Resign(context.Background()) // This store never fails to resign.
	c.term = nil
	c.active = nil
}

// runEvent runs one event of the active controller, and says whether it succeeded.
func (c *controllerProcess) runEvent(event func(*controller.Active) error) bool {
	if c.active == nil {
		return false
	}
	err := event(c.active)
	c.w.audit.checkUsable(err)
	if c.active.Deposed() != nil {
		c.resign()
	}
	return err == nil
}

// answer serves a request whose reply someone will act on, and says whether there is a reply.
func answer[Request, Reply any](
	c *controllerProcess, method func(*controller.Active, context.Context, Request) (Reply, error), req Request,
) (Reply, bool) {
	if c.active != nil && !c.holdsTerm() {
		c.w.count("request to a zombie", c.id)
	}

	var reply Reply
	ok := c.runEvent(func(active *controller.Active) error {
		var err error
		reply, err = method(active, context.Background(), req)
		return err
	})

	c.w.note("controller %d: %T %v: %t, %v", c.id, req, req, ok, reply)
	if ok && !c.holdsTerm() {
		c.w.audit.fail(oneController, "controller %d answered %v after it was deposed", c.id, req)
	}
	return reply, ok
}

// handleSessionChanges handles some of the waiting changes, in order. A change that fails stays first in line.
func (c *controllerProcess) handleSessionChanges() {
	c.sessionChanges = append(c.sessionChanges, c.term.Drain()...)
	for len(c.sessionChanges) > 0 && !c.w.chance(20) {
		next := c.sessionChanges[0]
		c.w.note("controller %d: %+v", c.id, next)
		handled := c.runEvent(func(active *controller.Active) error {
			return active.LivenessChanged(context.Background(), next)
		})
		if !handled {
			return
		}
		c.sessionChanges = c.sessionChanges[1:]
	}
}

func (c *controllerProcess) maintain() {
	c.runEvent(func(active *controller.Active) error {
		_, err := active.Maintain(context.Background(), rules.Maintenance{Rebalance: true})
		return err
	})
}

// answerHeartbeat also audits each broker that is told that it may stop.
func (c *controllerProcess) answerHeartbeat(req *api.HeartbeatRequest) (*api.HeartbeatReply, bool) {
	w := c.w
	before, _ := w.audit.image().Broker(req.Broker)
	reply, ok := answer(c, (*controller.Active).Heartbeat, req)
	if !ok || !reply.ShouldShutdown {
		return reply, ok
	}

	if before.Draining && !before.Fenced {
		w.count("release after draining", req.Broker)
		w.audit.checkPeersKnow(req.Broker, w.brokers)
	}
	w.audit.checkLeadsNothing(req.Broker, w.audit.truth, "the store")
	return reply, true
}

// update returns what a broker lacks. Now and then it returns only the start of that, as for a large change.
func (c *controllerProcess) update(from backend.Position) metadata.Update {
	u := c.active.Update(from)
	if !u.Snapshot && len(u.Chunks) > 1 && c.w.chance(30) {
		u.Chunks = u.Chunks[:1+c.w.random.IntN(len(u.Chunks))]
	}
	return u
}

func (c *controllerProcess) report(b *brokerProcess, at backend.Position) {
	if c.w.bug == reportAhead {
		at.Epoch += 100
	}
	c.active.Report(b.host, at)
}

func (c *controllerProcess) answerFetch(b *brokerProcess, from backend.Position, highestEpoch int64) {
	if c.active == nil {
		return
	}
	if highestEpoch > c.active.Epoch() {
		c.resign()
		return
	}

	c.report(b, from)
	u := c.update(from)
	if len(u.Chunks) > 0 {
		// If the broker refuses the update, it simply fetches again.
		c.w.send(&b.process, func() { _ = b.accept(u) })
	}
}

func (c *controllerProcess) pushToAll() {
	targets := c.active.PushTargets()
	for _, incarnation := range slices.Sorted(maps.Keys(targets)) {
		p := c.pushers[incarnation]
		if p == nil {
			p = &pusher{caller: caller{w: c.w, process: &c.process}}
			p.restart()
			c.pushers[incarnation] = p
		}

		// A broker's address is its id.
		id, _ := strconv.Atoi(targets[incarnation])
		b := c.w.brokers[id]
		if p.caller.idle() && b.member.Incarnation == incarnation {
			c.push(p, b)
		}
	}
}

func (c *controllerProcess) push(p *pusher, b *brokerProcess) {
	u := c.update(p.from)
	if len(u.Chunks) == 0 && c.w.now < p.keepAliveAt {
		return
	}
	p.keepAliveAt = c.w.now + failureTimeout

	sender := c.active
	p.caller.call(&b.process, func() (onReply func()) {
		err := b.accept(u)
		highestEpoch := b.view.Epoch()
		at := b.view.Position()
		return func() {
			switch {
			case c.active != sender:
				// The term that sent the push is over.
			case highestEpoch > u.Epoch:
				c.resign()
			case errors.Is(err, broker.ErrGap):
				p.restart()
			default:
				p.from = at
				c.report(b, at)
			}
		}
	})
}

func (c *controllerProcess) crash() {
	if c.dead {
		return
	}
	c.w.count("controller crash", c.id)
	c.dead = true
	c.w.after(failureTimeout, func() {
		if c.holdsTerm() {
			c.w.store.Depose()
		}
	})
	c.w.after(c.w.upTo(3*failureTimeout), func() { c.w.startController(c.id) })
}

func (c *controllerProcess) pause() {
	c.w.count("controller pause", c.id)
	c.pausedUntil = c.w.now + c.w.upTo(3*failureTimeout)
	c.w.after(failureTimeout, func() {
		if c.pausedUntil > c.w.now && c.holdsTerm() {
			c.w.store.Depose()
		}
	})
}

func (c *controllerProcess) trim() {
	// With showUncommitted, a trim would write the uncommitted image into the store, which is another bug.
	if c.w.mode == memstore.Log && c.w.bug != showUncommitted {
		c.w.count("trim", c.id)
		c.node.Trim()
	}
}
