package record

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// An Unplanned event is an election or an expiry that no injected fault explains.
type Unplanned struct {
	At   clock.Stamp
	Kind UnplannedKind
	// Node is the controller that was elected, or the broker whose session expired.
	Node int32
}

// An UnplannedKind says what happened.
type UnplannedKind int

// The kinds of unplanned event.
const (
	ControllerElection UnplannedKind = iota
	// StoreElection may stand for several, since only a change of leader between two sightings shows.
	StoreElection
	Expiry
)

// UnplannedPrefix begins the flag that a trial gets for an unplanned event. The event's text follows it.
const UnplannedPrefix = "unplanned "

func (u Unplanned) String() string {
	switch u.Kind {
	case ControllerElection:
		return fmt.Sprintf("election of controller %d", u.Node)
	case StoreElection:
		return "election in the store"
	default:
		return fmt.Sprintf("expiry of broker %d", u.Node)
	}
}

// Unplanned returns the unplanned events of the whole record, in order.
// The record begins where the previous one ended, so the time between two trials is covered too.
func (r *Record) Unplanned() []Unplanned {
	x := expectations{cluster: r.Cluster, leaders: r.Before, expiries: map[int32]int{}, down: map[string]bool{}}

	var moments []moment
	for _, injection := range r.Injections {
		moments = append(moments, moment{injection.At, func() { x.injected(injection) }})
	}
	for _, e := range r.Events {
		if e.Kind == trace.Elected {
			moments = append(moments, moment{e.At, func() { x.elected(e) }})
		}
		// kctl's controller spares a broker that rejoins in time, but the store has expired it all the same.
		if e.Commits(trace.Expire) || e.Kind == trace.Rejoined {
			moments = append(moments, moment{e.At, func() { x.expired(e) }})
		}
	}
	for _, sighting := range r.StoreLeaders {
		moments = append(moments, moment{sighting.At, func() { x.sighted(sighting) }})
	}

	for _, m := range inOrder(moments) {
		m.apply()
	}
	return x.unplanned
}

// Disturbances returns the unplanned events that may have changed the trial's figures.
func (r *Record) Disturbances() []Unplanned {
	var disturbances []Unplanned
	for _, u := range r.Unplanned() {
		since := r.Settled
		if u.Kind == Expiry {
			// A broker that expired while the cluster settled may have lost its partitions, even if it is back.
			since = r.Began
		}
		if u.At > since && (r.Restoring == 0 || u.At < r.Restoring) {
			disturbances = append(disturbances, u)
		}
	}
	return disturbances
}

// A moment is one entry of a replay that merges several of the record's lists.
type moment struct {
	at    clock.Stamp
	apply func()
}

func inOrder(moments []moment) []moment {
	slices.SortStableFunc(moments, func(a, b moment) int { return cmp.Compare(a.at, b.at) })
	return moments
}

// expectations counts the elections and expiries that the faults so far explain. Each fault explains one.
type expectations struct {
	cluster Cluster
	leaders Leadership

	elections int
	expiries  map[int32]int // by broker
	// unlimited says that a link or a disk has had a fault, or that the store has lost its quorum.
	// That explains any later election or expiry.
	unlimited bool
	// down has the processes that a fault has taken down.
	down map[string]bool

	unplanned []Unplanned
}

func (x *expectations) injected(injection Injection) {
	if injection.Action.Revives() {
		delete(x.down, injection.Process)
	}
	if injection.Action.TakesDown() {
		x.down[injection.Process] = true
	}
	if !injection.Action.Fault() {
		return
	}

	if injection.Action.Emulated() || x.quorumIsLost() {
		x.unlimited = true
	}
	if injection.Process == x.leaders.Controller {
		x.elections++
	}
	if injection.Process == x.leaders.StoreLeader {
		x.leaders.StoreLeader = ""
	}

	// A broker that shuts down ends its session itself.
	if injection.Action != scenario.Stop {
		for _, broker := range x.cluster.BrokersIn(injection.Process) {
			x.expiries[broker]++
		}
	}
}

func (x *expectations) quorumIsLost() bool {
	members := x.cluster.Names(spec.RoleStore)
	if len(members) == 0 {
		members = x.cluster.Names(spec.RoleController)
	}
	down := 0
	for _, name := range members {
		if x.down[name] {
			down++
		}
	}
	return 2*down > len(members)
}

func (x *expectations) elected(e trace.Event) {
	firstEver := x.leaders.Epoch == 0
	// An election has a cause if the subject brought it about, as Kafka's warm-up does.
	deliberate := e.Cause != ""
	x.leaders.Note(e)

	switch {
	case firstEver || deliberate || x.unlimited:
	case x.elections > 0:
		x.elections--
	default:
		x.unplanned = append(x.unplanned, Unplanned{At: e.At, Kind: ControllerElection, Node: e.Node})
	}
}

func (x *expectations) expired(e trace.Event) {
	switch {
	case x.unlimited:
	case x.expiries[e.Broker] > 0:
		x.expiries[e.Broker]--
	default:
		x.unplanned = append(x.unplanned, Unplanned{At: e.At, Kind: Expiry, Node: e.Broker})
	}
}

func (x *expectations) sighted(s Sighting) {
	changed := x.leaders.StoreLeader != "" && x.leaders.StoreLeader != s.Leader
	if changed && !x.unlimited {
		x.unplanned = append(x.unplanned, Unplanned{At: s.At, Kind: StoreElection})
	}
	x.leaders.StoreLeader = s.Leader
}
