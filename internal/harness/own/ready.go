package own

import (
	"context"
	"errors"
	"fmt"
	"net"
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

// AwaitServing waits until the processes do their jobs: a broker is active, a controller answers, a voter votes,
// and a store member follows a leader. Where too few others are running for that, it does not wait for it.
func (c *Cluster) AwaitServing(ctx context.Context, names ...string) error {
	if c.adminErr != nil {
		return c.adminErr
	}
	hasQuorum := func(role spec.Role) bool {
		return len(c.Names(role)) == 0 || 2*len(c.Running(role)) > len(c.Names(role))
	}
	includes := func(role spec.Role) bool {
		return slices.ContainsFunc(names, func(name string) bool { return c.Member(name).Has(role) })
	}
	canElect := hasQuorum(spec.RoleStore) && len(c.Running(spec.RoleController)) > 0
	if c.about().Embedded {
		canElect = hasQuorum(spec.RoleController)
	}
	// A voter's return may be what an emptied one was waiting for, so all are asked.
	if c.about().Embedded && includes(spec.RoleController) {
		abstentions, err := c.awaitVoters(ctx)
		if err != nil {
			return err
		}
		canElect = c.canElect(abstentions)
	}
	if hasQuorum(spec.RoleStore) && includes(spec.RoleStore) {
		if err := c.awaitListening(ctx); err != nil {
			return err
		}
		if _, err := c.Leader(ctx, spec.RoleStore); err != nil {
			return err
		}
	}
	for _, id := range c.ids(names) {
		err := wait.Until(ctx, pollInterval, func() error {
			reply, err := c.ask(ctx, id)
			if err == nil && canElect && reply.Broker != nil && !reply.Broker.Serving {
				return fmt.Errorf("broker %d is not active yet", id)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitListening waits for the store's running members.
// A store cannot tell one that is still starting from one that is down.
func (c *Cluster) awaitListening(ctx context.Context) error {
	for i, m := range c.Spec.StoreMembers() {
		err := wait.Until(ctx, pollInterval, func() error {
			if !c.Runs(datadir.StoreName(i)) {
				return nil
			}
			return c.reachAnyPort(ctx, m)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) reachAnyPort(ctx context.Context, m backend.StoreMember) (err error) {
	for port := range m.Ports {
		var conn net.Conn
		if conn, err = c.Dial(ctx, m.Addr(port)); err == nil {
			return conn.Close()
		}
	}
	return err
}

// awaitVoters waits until the running voters have checked their files, and take part in elections.
// One with a new directory cannot while another is down. It then returns, for each such, why it abstains.
func (c *Cluster) awaitVoters(ctx context.Context) (abstentions []string, _ error) {
	running := c.Running(spec.RoleController)
	whole := len(running) == len(c.quorum())
	for _, name := range running {
		err := wait.Until(ctx, pollInterval, func() error {
			reply, err := c.ask(ctx, c.Member(name).IDs[0])
			switch {
			case err != nil:
				return err
			case reply.Controller.Opening:
				return fmt.Errorf("voter %s is reading its files", name)
			case reply.Controller.Abstains == "":
				return nil
			}
			reason := fmt.Sprintf("voter %s abstains, since %s", name, reply.Controller.Abstains)
			if whole {
				return errors.New(reason)
			}
			abstentions = append(abstentions, reason)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return abstentions, nil
}

// ids returns those of the processes that are nodes.
func (c *Cluster) ids(names []string) (ids []int32) {
	for _, name := range names {
		if m := c.Member(name); len(m.IDs) > 0 {
			ids = append(ids, m.IDs[0])
		}
	}
	return ids
}

// AwaitCurrent waits until the active controller's image passes a test, and every running broker,
// and every standby that follows a log, has that image. It returns that controller's status.
func (c *Cluster) AwaitCurrent(ctx context.Context, test func(*api.ImageStatus) error) (active *api.StatusReply, err error) {
	err = wait.Until(ctx, pollInterval, func() error {
		found, err := c.Admin.Controller(ctx)
		if err != nil {
			return err
		}
		if active, err = c.ask(ctx, found.ID); err != nil {
			return err
		}
		if image := active.Controller.Image; !active.Controller.Active || image.Unsettled {
			return errors.New("the controller is in the middle of a change")
		} else if err := test(image); err != nil {
			return err
		}
		return c.checkFollowers(ctx, active.Controller.Image.Position)
	})
	return active, err
}

func (c *Cluster) checkFollowers(ctx context.Context, want *api.Position) error {
	roles := []spec.Role{spec.RoleBroker}
	if c.Spec.Target.Mode.Pull {
		roles = append(roles, spec.RoleController)
	}
	for _, id := range c.ids(c.Running(roles...)) {
		reply, err := c.ask(ctx, id)
		if err != nil {
			return err
		}
		images := []*api.ImageStatus{reply.Broker.GetImage()}
		if c.Spec.Target.Mode.Pull {
			images = append(images, reply.Controller.GetImage())
		}
		for _, image := range images {
			// One may be ahead, where clients write meanwhile.
			if image != nil && (image.Position.Value().Epoch != want.Value().Epoch || image.Position.Value().Compare(want.Value()) < 0) {
				return fmt.Errorf("node %d is at position %s, and the controller at %s", id, image.Position.Value(), want.Value())
			}
		}
	}
	return nil
}

// AnyImage is the test that every image passes.
func AnyImage(*api.ImageStatus) error { return nil }

// InSync is the test that every broker is active and every replica in its ISR.
func InSync(image *api.ImageStatus) error {
	for _, b := range image.Brokers {
		if b.State != "active" {
			return fmt.Errorf("broker %d is %s", b.Id, b.State)
		}
	}
	if image.UnderReplicated+image.Reassigning > 0 {
		return fmt.Errorf("%d partitions are under-replicated, and %d being reassigned", image.UnderReplicated, image.Reassigning)
	}
	return nil
}

// Settle implements harness.Subject.
func (c *Cluster) Settle(ctx context.Context) error { return c.hurried(ctx, c.settle) }

// hurried does work that is no part of any trial. A controller that makes a write per partition batches them meanwhile.
func (c *Cluster) hurried(ctx context.Context, work func(context.Context) error) error {
	if !c.Spec.Target.Mode.Waves || !c.Spec.Local.Scratch || c.shape.Busy {
		return work(ctx)
	}
	active, err := c.Admin.Controller(ctx)
	if err == nil {
		err = c.Admin.Hurry(ctx, active.ID, true)
	}
	if err == nil {
		err = work(ctx)
	}
	if err != nil {
		return err
	}
	return c.Admin.Hurry(ctx, active.ID, false)
}

func (c *Cluster) settle(ctx context.Context) error {
	if err := c.AwaitServing(ctx, c.Names()...); err != nil {
		return err
	}
	for {
		active, err := c.AwaitCurrent(ctx, InSync)
		if err != nil || active.Controller.Image.Imbalanced == 0 {
			return err
		}
		if _, err := c.Admin.Elect(ctx, &api.ElectRequest{All: true}); err != nil {
			return err
		}
	}
}

// recoverLeaders waits for the ISRs to refill. After a full stop it also spreads the leaders again,
// which would otherwise stay with whichever brokers stopped last until the next automatic pass.
func (c *Cluster) recoverLeaders(ctx context.Context, rebalance bool) error {
	// A replica on a broker that is gone for good never catches up, so a standstill ends the wait too.
	var last *api.Position
	var since time.Time
	_, err := c.AwaitCurrent(ctx, func(image *api.ImageStatus) error {
		if last == nil || image.Position.Value() != last.Value() {
			last, since = image.Position, time.Now()
		}
		if time.Since(since) > answerTimeout {
			return nil
		}
		return InSync(image)
	})
	if err != nil || !rebalance || !c.Spec.Controller.AutoRebalance {
		return err
	}
	if _, err := c.Admin.Elect(ctx, &api.ElectRequest{All: true}); err != nil {
		return err
	}
	_, err = c.AwaitCurrent(ctx, AnyImage)
	return err
}
