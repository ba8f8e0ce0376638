package own

// This file has the waits for a cluster's processes to serve, and for its nodes to be current.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

const (
	pollInterval = 20 * time.Millisecond
	// answerTimeout is how long a node may take to say how it is.
	answerTimeout = 2 * time.Second
)

func (c *Cluster) ask(ctx context.Context, id int32) (*api.StatusReply, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	return c.Admin.Status(ctx, id, &api.StatusRequest{})
}

// nodeIDs returns the ids of those processes that are nodes.
func (c *Cluster) nodeIDs(names []string) []int32 {
	var ids []int32
	for _, name := range names {
		if m := c.Member(name); len(m.IDs) > 0 {
			ids = append(ids, m.IDs[0])
		}
	}
	return ids
}

// AwaitServing waits until the processes do their jobs: a broker is active, a controller answers, a voter votes,
// and a store member follows a leader. Where too few others are running for that, it does not wait for it.
func (c *Cluster) AwaitServing(ctx context.Context, names ...string) error {
	if c.adminErr != nil {
		return c.adminErr
	}
	canElect, err := c.awaitElectable(ctx, names)
	if err != nil {
		return err
	}
	if c.storeCanServe() && c.anyHas(spec.RoleStore, names) {
		if err := c.awaitListening(ctx); err != nil {
			return err
		}
		if _, err := c.Leader(ctx, spec.RoleStore); err != nil {
			return err
		}
	}

	for _, id := range c.nodeIDs(names) {
		err := wait.Until(ctx, pollInterval, func() error {
			reply, err := c.ask(ctx, id)
			if err != nil {
				return err
			}
			if canElect && reply.Broker != nil && !reply.Broker.Serving {
				return fmt.Errorf("broker %d is not active yet", id)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitElectable says whether enough processes run for a controller to be elected.
// If one of those that have just been started is a voter, it first waits for the voters.
func (c *Cluster) awaitElectable(ctx context.Context, started []string) (bool, error) {
	if !c.aboutBackend().Embedded {
		return c.storeCanServe() && len(c.Running(spec.RoleController)) > 0, nil
	}
	if !c.anyHas(spec.RoleController, started) {
		return c.hasMajority(spec.RoleController), nil
	}
	// A voter's return may be what an emptied one was waiting for, so all are asked.
	abstentions, err := c.awaitVoters(ctx)
	if err != nil {
		return false, err
	}
	return c.votersCanElect(abstentions), nil
}

// hasMajority says whether most processes of a role run. That holds, too, if kctl runs none of that role.
func (c *Cluster) hasMajority(role spec.Role) bool {
	all := len(c.Names(role))
	return all == 0 || len(c.Running(role)) > all/2
}

// storeCanServe says whether enough of a store's members run, and among them its primary if it elects no other.
func (c *Cluster) storeCanServe() bool {
	return c.hasMajority(spec.RoleStore) && c.absentPrimary() == ""
}

// absentPrimary returns "" unless the store waits for one member, which does not run.
func (c *Cluster) absentPrimary() string {
	if primary := c.Primary(); primary != "" && !c.Runs(primary) {
		return primary
	}
	return ""
}

func (c *Cluster) anyHas(role spec.Role, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return c.Member(name).Has(role) })
}

// awaitListening waits for the store's running members, since a store cannot tell one that is still starting
// from one that is down.
func (c *Cluster) awaitListening(ctx context.Context) error {
	for index, member := range c.Spec.StoreMembers() {
		err := wait.Until(ctx, pollInterval, func() error {
			if !c.Runs(datadir.StoreName(index)) {
				return nil
			}
			return c.dialAnyPort(ctx, member)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) dialAnyPort(ctx context.Context, member backend.StoreMember) error {
	var lastErr error
	for index := range member.Ports {
		conn, err := c.Dial(ctx, member.Addr(index))
		if err == nil {
			return conn.Close()
		}
		lastErr = err
	}
	return lastErr
}

// An ImageTest says what is still missing from the active controller's image.
type ImageTest func(*api.ImageStatus) error

// AnyImage is the test that every image passes.
func AnyImage(*api.ImageStatus) error { return nil }

// InSync is the test that every broker is active and every replica in its ISR.
func InSync(image *api.ImageStatus) error {
	for _, b := range image.Brokers {
		if b.State != "active" {
			return fmt.Errorf("broker %d is %s", b.Id, b.State)
		}
	}
	if image.UnderReplicated > 0 || image.Reassigning > 0 {
		return fmt.Errorf("%d partitions are under-replicated, and %d being reassigned",
			image.UnderReplicated, image.Reassigning)
	}
	return nil
}

// AwaitCurrent waits until the active controller's image passes a test, and every running broker,
// and every standby that follows a log, has that image. It returns that controller's status.
func (c *Cluster) AwaitCurrent(ctx context.Context, test ImageTest) (*api.StatusReply, error) {
	var active *api.StatusReply
	err := wait.Until(ctx, pollInterval, func() error {
		found, err := c.Admin.Controller(ctx)
		if err != nil {
			return err
		}
		active, err = c.ask(ctx, found.ID)
		if err != nil {
			return err
		}
		image := active.Controller.Image
		if !active.Controller.Active || image.Unsettled {
			return errors.New("the controller is in the middle of a change")
		}
		if err := test(image); err != nil {
			return err
		}
		return c.checkFollowers(ctx, image.Position.Value())
	})
	return active, err
}

// checkFollowers names a node that has not reached the controller's position.
func (c *Cluster) checkFollowers(ctx context.Context, want backend.Position) error {
	standbysFollow := c.Spec.Target.Mode.Pull
	roles := []spec.Role{spec.RoleBroker}
	if standbysFollow {
		roles = append(roles, spec.RoleController)
	}
	for _, id := range c.nodeIDs(c.Running(roles...)) {
		reply, err := c.ask(ctx, id)
		if err != nil {
			return err
		}
		images := []*api.ImageStatus{reply.Broker.GetImage()}
		if standbysFollow {
			images = append(images, reply.Controller.GetImage())
		}
		for _, image := range images {
			if image != nil && !hasReached(image.Position.Value(), want) {
				return fmt.Errorf("node %d is at position %s, and the controller at %s", id, image.Position.Value(), want)
			}
		}
	}
	return nil
}

// hasReached allows a node to be ahead within the epoch, since clients may write meanwhile.
func hasReached(at, want backend.Position) bool {
	return at.Epoch == want.Epoch && at.Compare(want) >= 0
}
