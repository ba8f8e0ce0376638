package own

// This file is about backends whose controllers are the voters of their own quorum.

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

// checkVoters says why the voters that run cannot elect a leader, if they cannot.
func (c *Cluster) checkVoters(ctx context.Context) error {
	if !c.aboutBackend().Embedded {
		return nil
	}
	abstentions, err := c.awaitVoters(ctx)
	if err != nil {
		return err
	}
	if c.votersCanElect(abstentions) {
		return nil
	}
	return fmt.Errorf("the other voters cannot elect a leader: %s; "+
		"if a majority has lost its data, move any damaged directory away and see `kctl cluster recover`",
		strings.Join(abstentions, "; "))
}

// votersCanElect says whether a majority of the voters runs, beside those that abstain.
func (c *Cluster) votersCanElect(abstentions []string) bool {
	voting := len(c.Running(spec.RoleController)) - len(abstentions)
	return voting > len(c.quorum())/2
}

// awaitVoters waits until the running voters have checked their files, and take part in elections.
// A voter with a new directory cannot do so while another is down. For each such voter, it returns why it abstains.
func (c *Cluster) awaitVoters(ctx context.Context) ([]string, error) {
	running := c.Running(spec.RoleController)
	allRun := len(running) == len(c.quorum())
	var abstentions []string
	for _, name := range running {
		err := wait.Until(ctx, pollInterval, func() error {
			abstention, err := c.askVoter(ctx, name)
			if err != nil || abstention == "" {
				return err
			}
			if allRun {
				return errors.New(abstention)
			}
			abstentions = append(abstentions, abstention)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return abstentions, nil
}

// askVoter returns why a voter abstains, or "" if it votes.
func (c *Cluster) askVoter(ctx context.Context, name string) (string, error) {
	reply, err := c.ask(ctx, c.Member(name).IDs[0])
	if err != nil {
		return "", err
	}
	if reply.Controller.Opening {
		return "", fmt.Errorf("voter %s is reading its files", name)
	}
	if reply.Controller.Abstains == "" {
		return "", nil
	}
	return fmt.Sprintf("voter %s abstains, since %s", name, reply.Controller.Abstains), nil
}

// AcceptLoss stops a cluster that has no controller. At its next start, the voters that have lost their data
// help to elect the one that has most left.
func (c *Cluster) AcceptLoss(ctx context.Context) error {
	if err := c.checkRecoverable(ctx); err != nil {
		return err
	}
	if err := c.Down(ctx); err != nil {
		return err
	}
	unlock, err := lock(string(c.Dir))
	if err != nil {
		return err
	}
	defer unlock()

	// Each voter's files may be on another machine, so a command has to run there.
	for _, name := range c.Names(spec.RoleController) {
		if err := c.shareFiles(name); err != nil {
			return err
		}
		if err := c.RunBeside(ctx, name, "quorum", "recover", "-c", c.DirOf(name).Config(), "--id", name); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) checkRecoverable(ctx context.Context) error {
	if c.damage != nil {
		return c.damage
	}
	if c.storeErr != nil {
		return c.storeErr
	}
	if _, ok := c.store.(backend.Recoverer); !ok {
		return usageError(fmt.Errorf(
			"%s keeps its metadata in a store apart from the controllers; `kctl cluster up` says how to mend that",
			c.Spec.Backend))
	}
	if active := c.Status(ctx).Controller; active != nil {
		return fmt.Errorf("node %d is the controller, so a majority has its data, and there is nothing to recover",
			active.ID)
	}
	return nil
}
