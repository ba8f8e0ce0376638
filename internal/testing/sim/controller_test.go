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

// A controllerRun stands in for the goroutines around a Leader.
type controllerRun struct {
	process
	w     *world
	id    int32
	state *metadata.State
	node  *memstore.Node

	term    *faultyTerm
	leader  *controller.Leader // nil on a standby
	members []backend.MemberEvent
	pushers map[uint64]*pusher
}

type pusher struct {
	line
	from       backend.Position
	quietUntil instant
}

func core(state *metadata.State) controller.Core {
	return controller.Core{ClusterID: clusterID, State: state, Policy: rules.Policy{MaxPartitions: 1000, MaxPartitionsPerRequest: 1000}}
}

func (w *world) startController(id int32) {
	// With little retained, a broker that lags needs a snapshot.
	c := &controllerRun{w: w, id: id, state: metadata.NewState(2000 << w.random.IntN(5))}
	c.node = w.store.Open(backend.Node{ID: id, State: c.state})
	w.controllers[id] = c
	w.tick(&c.process, c.tick)
}

func (c *controllerRun) current() bool {
	active, ok := c.w.store.Controller()
	return ok && c.term != nil && active.Epoch == c.term.Epoch()
}

func (c *controllerRun) tick() {
	w := c.w
	if !c.current() && !w.mishap(60) {
		_, err := c.node.CatchUp(1 + w.random.IntN(8))
		w.audit.usable(err)
	}
	_, taken := w.store.Controller()
	switch {
	case c.leader == nil && !taken:
		c.takeOver()
	case c.leader == nil:
	case !c.current() && !w.mishap(85): // a zombie may take long to notice
		c.resign()
	default:
		c.relayMembers()
		if w.mishap(3) {
			c.serve(func(l *controller.Leader) error { _, err := l.Maintain(context.Background(), true); return err })
		}
		if w.mode == memstore.Keys && c.leader != nil {
			c.push()
		}
	}
}

func (c *controllerRun) takeOver() {
	c.term = &faultyTerm{Term: c.node.Grant(), c: c}
	c.w.count("election", c.id)
	leader, err := controller.TakeOver(context.Background(), c.term, core(c.state))
	if c.w.audit.usable(err); err != nil {
		c.resign()
		return
	}
	c.leader, c.members, c.pushers = leader, nil, map[uint64]*pusher{}
	c.term.Watch(leader.Expected())
	c.w.audit.checkTakeover(c.state)
}

func (c *controllerRun) resign() {
	_ = c.term.Resign(context.Background()) // it cannot fail
	c.leader, c.term = nil, nil
}

// serve runs one event, and says whether it succeeded.
func (c *controllerRun) serve(event func(*controller.Leader) error) bool {
	if c.leader == nil {
		return false
	}
	err := event(c.leader)
	if c.w.audit.usable(err); c.leader.Deposed() != nil {
		c.resign()
	}
	return err == nil
}

// answer serves a request whose reply someone will act on.
func answer[Request, Reply any](c *controllerRun, method func(*controller.Leader, context.Context, Request) (Reply, error), req Request) (reply Reply, ok bool) {
	if c.leader != nil && !c.current() {
		c.w.count("request to a zombie", c.id)
	}
	ok = c.serve(func(l *controller.Leader) (err error) {
		reply, err = method(l, context.Background(), req)
		return err
	})
	if c.w.note("controller %d: %T %v: %t, %v", c.id, req, req, ok, reply); ok && !c.current() {
		c.w.audit.fail(oneController, "controller %d answered %v after it was deposed", c.id, req)
	}
	return reply, ok
}

func (c *controllerRun) relayMembers() {
	c.members = append(c.members, c.term.Drain()...)
	for len(c.members) > 0 && !c.w.mishap(20) {
		c.w.note("controller %d: %+v", c.id, c.members[0])
		if !c.serve(func(l *controller.Leader) error { return l.Member(context.Background(), c.members[0]) }) {
			return
		}
		c.members = c.members[1:]
	}
}

func (c *controllerRun) heartbeat(req *api.HeartbeatRequest) (*api.HeartbeatReply, bool) {
	var before metadata.Broker
	c.w.audit.read(func(img *metadata.Image) { before, _ = img.Broker(req.Broker) })
	reply, ok := answer(c, (*controller.Leader).Heartbeat, req)
	if ok && reply.ShouldShutdown {
		if drained := before.Draining && !before.Fenced; drained {
			c.w.count("release after draining", req.Broker)
			c.w.audit.checkPeersKnow(req.Broker, c.w.brokers)
		}
		c.w.audit.checkLeadsNothing(req.Broker, c.w.audit.truth, "the store")
	}
	return reply, ok
}

// update returns what a broker lacks, or only the start of that, as when there is much of it.
func (c *controllerRun) update(from backend.Position) metadata.Update {
	u := c.leader.Update(from)
	if !u.Snapshot && len(u.Chunks) > 1 && c.w.mishap(30) {
		u.Chunks = u.Chunks[:1+c.w.random.IntN(len(u.Chunks))]
	}
	return u
}

func (c *controllerRun) report(b *brokerRun, at backend.Position) {
	if c.w.plant == claimProgress {
		at.Epoch += 100
	}
	c.leader.Report(b.host, at)
}

func (c *controllerRun) fetch(b *brokerRun, from backend.Position, seen int64) {
	switch {
	case c.leader == nil:
	case seen > c.leader.Epoch():
		c.resign()
	default:
		c.report(b, from)
		if u := c.update(from); len(u.Chunks) > 0 {
			c.w.send(&b.process, func() { _ = b.accept(u) }) // a refusal only leads to another fetch
		}
	}
}

func (c *controllerRun) push() {
	w, leader, targets := c.w, c.leader, c.leader.PushTargets()
	unknown := backend.Position{Epoch: -1}
	for _, incarnation := range slices.Sorted(maps.Keys(targets)) {
		if c.pushers[incarnation] == nil {
			c.pushers[incarnation] = &pusher{from: unknown}
		}
		id, _ := strconv.Atoi(targets[incarnation])
		p, b := c.pushers[incarnation], w.brokers[id]
		if !p.idle(w) || b.member.Incarnation != incarnation {
			continue
		}
		u := c.update(p.from)
		if len(u.Chunks) == 0 && w.now < p.quietUntil {
			continue
		}
		p.quietUntil = w.now + failureTimeout
		p.call(w, &c.process, &b.process, func() func() {
			err := b.accept(u)
			seen, at := b.view.Epoch(), b.view.Position()
			return func() {
				switch {
				case c.leader != leader:
				case seen > u.Epoch:
					c.resign()
				case errors.Is(err, broker.ErrGap):
					p.from = unknown
				default:
					p.from = at
					c.report(b, at)
				}
			}
		})
	}
}

func (c *controllerRun) crash() {
	if c.dead {
		return
	}
	c.w.count("controller crash", c.id)
	c.dead = true
	c.w.after(failureTimeout, func() {
		if c.current() {
			c.w.store.Depose()
		}
	})
	c.w.after(c.w.upTo(3*failureTimeout), func() { c.w.startController(c.id) })
}

func (c *controllerRun) pause() {
	c.w.count("controller pause", c.id)
	c.pausedUntil = c.w.now + c.w.upTo(3*failureTimeout)
	c.w.after(failureTimeout, func() {
		if c.pausedUntil > c.w.now && c.current() {
			c.w.store.Depose()
		}
	})
}

func (c *controllerRun) trim() {
	if c.w.mode == memstore.Log && c.w.plant != showUncommitted {
		c.w.count("trim", c.id)
		c.node.Trim()
	}
}
