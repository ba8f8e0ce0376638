package check

// This file has the rule that a cluster must work during a fault that leaves it enough to work with.

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

// errNoProgress marks a wait for progress during a fault.
var errNoProgress = errors.New("the faults leave a quorum, and a controller in reach of most brokers")

// remains is what the faults in force have left of a cluster.
type remains struct {
	// members are those of the store. They are none if the store is the user's own, which no fault touches.
	members, controllers, brokers []string
	// embedded says that the members are the controllers.
	embedded bool
	// primary, if not empty, is the member without which the store does not serve.
	primary string
	running []string
	faults  emulated.Faults
}

func (r *run) remains() remains {
	fleet := r.cluster.Fleet
	left := remains{
		members:     fleet.Names(spec.RoleStore),
		controllers: fleet.Names(spec.RoleController),
		brokers:     fleet.Names(spec.RoleBroker),
		embedded:    r.nodes.Spec.Target.Driver.Describe().Embedded,
		primary:     fleet.Primary(),
		running:     fleet.Running(),
		faults:      fleet.Faults(),
	}
	if left.embedded {
		left.members = left.controllers
	}
	// A process that has had SIGTERM may run for a while yet.
	left.running = slices.DeleteFunc(left.running, fleet.ToldToEnd)
	return left
}

// mustWork says whether there is a quorum, and a controller that reaches both it and most brokers.
// Lost packets can slow a cluster without bound, so nothing is demanded beside them.
func (r remains) mustWork() bool {
	if len(r.faults.Losses) > 0 {
		return false
	}
	for _, quorum := range majorities(r.members) {
		if !r.isSound(quorum) {
			continue
		}
		if slices.ContainsFunc(r.controllers, func(controller string) bool { return r.canLead(controller, quorum) }) {
			return true
		}
	}
	return false
}

func (r remains) isSound(quorum []string) bool {
	if r.primary != "" && !slices.Contains(quorum, r.primary) {
		return false
	}
	return !slices.ContainsFunc(quorum, func(member string) bool {
		return slices.Contains(r.faults.Stalled, member) || !r.reaches(member, quorum...)
	})
}

func (r remains) canLead(controller string, quorum []string) bool {
	if r.embedded && !slices.Contains(quorum, controller) || !r.reaches(controller, quorum...) {
		return false
	}
	served := 0
	for _, broker := range r.brokers {
		// Only where the store is apart do brokers need it for their sessions.
		if r.reaches(broker, controller) && (r.embedded || r.reaches(broker, quorum...)) {
			served++
		}
	}
	return 2*served > len(r.brokers)
}

// reaches says whether a process runs, and has a whole link to each of some others that run.
func (r remains) reaches(name string, others ...string) bool {
	return slices.Contains(r.running, name) && !slices.ContainsFunc(others, func(other string) bool {
		return !slices.Contains(r.running, other) || other != name && r.faults.Parts(name, other)
	})
}

// majorities returns each smallest majority of the members. Of no members there is one, which is empty.
func majorities(members []string) [][]string {
	size := min(len(members)/2+1, len(members))
	var all [][]string
	for chosen := range 1 << len(members) {
		var subset []string
		for i, member := range members {
			if chosen&(1<<i) != 0 {
				subset = append(subset, member)
			}
		}
		if len(subset) == size {
			all = append(all, subset)
		}
	}
	return all
}

// awaitProgress waits, if the faults in force allow it, until a client's new change has reached most brokers.
func (r *run) awaitProgress(ctx context.Context) error {
	if !r.remains().mustWork() {
		return nil
	}
	// The first of two topics may have been begun before the faults.
	err := r.awaitKeptTopics(ctx, 2)
	if err == nil {
		err = r.withinLimit(ctx, r.awaitMostBrokersCurrent)
	}
	if err != nil {
		return fmt.Errorf("%w, but: %w", errNoProgress, err)
	}
	r.evidence.progressShown++
	return nil
}

// awaitMostBrokersCurrent waits until most brokers are active, and have all that has been acknowledged so far.
func (r *run) awaitMostBrokersCurrent(ctx context.Context) error {
	_, acknowledged, err := r.nodes.Admin.Read(ctx, &api.ReadRequest{})
	if err != nil {
		return err
	}
	brokers := r.nodes.Spec.IDs(spec.RoleBroker)
	return wait.Until(ctx, pollInterval, func() error {
		asking, cancel := context.WithTimeout(ctx, r.job.Timeout())
		defer cancel()
		var current []string
		for id, reply := range r.nodes.Admin.Statuses(asking, brokers, &api.StatusRequest{}) {
			at := reply.Broker.GetImage().GetPosition().Value()
			if reply.Broker.GetServing() && at.Compare(acknowledged) >= 0 {
				current = append(current, harness.Name(id))
			}
		}
		if 2*len(current) <= len(brokers) {
			return fmt.Errorf("of %d brokers, only %v are active and have reached %v", len(brokers), current, acknowledged)
		}
		return nil
	})
}
