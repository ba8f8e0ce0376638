package own

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/spec"
)

// errDegraded ends the error of an Up that has left the cluster serving.
var errDegraded = errors.New("the other nodes are up, and the cluster serves")

// checkStartable says what would keep any process from starting.
func (c *Cluster) checkStartable() error {
	if c.storeErr != nil {
		return c.storeErr
	}
	if c.adminErr != nil {
		return c.adminErr
	}
	if err := c.HostError(); err != nil {
		return err
	}
	return c.store.Check()
}

// save writes the marker and the description.
func (c *Cluster) save() error {
	if err := c.marker.Write(string(c.Dir)); err != nil {
		return err
	}
	return c.Spec.Save()
}

// quorum lists the processes that each hold a copy of the metadata.
func (c *Cluster) quorum() []string {
	if c.aboutBackend().Embedded {
		return c.Names(spec.RoleController)
	}
	return c.Names(spec.RoleStore)
}

// A startup is one command's effort to start a cluster, which may take several attempts.
type startup struct {
	cluster *Cluster
	opts    Options
	// wasDown says that no process was running before the first attempt.
	wasDown bool
	// failed lists the processes that further attempts leave out.
	failed []string
}

// startWhatCan starts every process that is stopped, and waits until the cluster serves. It goes on without a
// minority of the quorum that fails, as on damaged files. A cluster that has never been up must start whole.
func (c *Cluster) startWhatCan(ctx context.Context, opts Options) error {
	// What is wrong with the whole store must not pass for one member's failure.
	if c.marker.Seeded && c.aboutHosts().SharesFiles {
		if _, err := c.store.Processes(); err != nil {
			return err
		}
	}
	if err := c.checkLoss(ctx); err != nil {
		return err
	}

	s := &startup{cluster: c, opts: opts, wasDown: c.AllStopped()}
	var causes []error
	for {
		err := s.attempt(ctx)
		if err == nil {
			break
		}
		causes = append(causes, err)
		culprit := harness.Culprit(err)
		if !s.canDoWithout(culprit) {
			return errors.Join(causes...)
		}
		s.failed = append(s.failed, culprit)
		c.Excuse(culprit)
	}

	if len(s.failed) == 0 {
		return nil
	}
	degraded := fmt.Errorf("%w without %s", errDegraded, strings.Join(s.failed, " and "))
	return errors.Join(append(causes, degraded)...)
}

// canDoWithout says whether a majority of the quorum is left if one more process is left out.
func (s *startup) canDoWithout(name string) bool {
	quorum := s.cluster.quorum()
	isReplaceable := slices.Contains(quorum, name) && !s.cluster.Member(name).Primary
	return s.cluster.marker.Seeded && isReplaceable && len(s.failed) < len(quorum)/2
}

// wanted is the fleet's Names, without the processes that have failed.
func (s *startup) wanted(roles ...spec.Role) []string {
	hasFailed := func(name string) bool { return slices.Contains(s.failed, name) }
	return slices.DeleteFunc(s.cluster.Names(roles...), hasFailed)
}

// attempt ends as soon as any process fails.
func (s *startup) attempt(ctx context.Context) error {
	c := s.cluster
	if err := c.save(); err != nil {
		return err
	}
	if err := c.Hosts.Heal(); err != nil {
		return err
	}
	return c.Watching(ctx, func(ctx context.Context) error {
		if err := s.startStore(ctx); err != nil {
			return err
		}
		if err := s.startNodes(ctx); err != nil {
			return err
		}
		if c.marker.Seeded {
			return s.recoverLeaders(ctx)
		}
		return c.seed(ctx, s.opts)
	})
}

func (s *startup) startStore(ctx context.Context) error {
	c := s.cluster
	if err := s.launch("starting the store", s.wanted(spec.RoleStore)); err != nil {
		return err
	}
	if err := c.store.Ready(ctx); err != nil {
		return fmt.Errorf("the store did not become ready: %w", err)
	}
	c.storeAccepted = true
	for _, warning := range c.store.Report().Warnings {
		s.opts.Warn(warning)
	}
	return nil
}

func (s *startup) startNodes(ctx context.Context) error {
	nodes := s.wanted(spec.RoleController, spec.RoleBroker)
	if err := s.launch("starting the controllers and brokers", nodes); err != nil {
		return err
	}
	if err := s.cluster.checkVoters(ctx); err != nil {
		return err
	}
	return s.cluster.AwaitServing(ctx, s.wanted()...)
}

// launch resumes the processes that are paused, and starts those that are stopped.
// It reports the step only if there is something to start.
func (s *startup) launch(step string, names []string) error {
	c := s.cluster
	isNamed := func(name string) bool { return slices.Contains(names, name) }
	if slices.ContainsFunc(c.Stopped(), isNamed) {
		s.opts.Progress(step)
	}
	for _, name := range names {
		// This fails for each process that is gone, as most are.
		_, _ = c.Signal(name, syscall.SIGCONT)
	}
	return c.Launch(names...)
}

// recoverLeaders waits for the ISRs to refill. After a full stop it also spreads the leaders again,
// which would otherwise stay with whichever brokers stopped last until the next automatic pass.
func (s *startup) recoverLeaders(ctx context.Context) error {
	c := s.cluster
	if _, err := c.AwaitCurrent(ctx, inSyncOrStill()); err != nil {
		return err
	}
	if !s.wasDown || !c.Spec.Controller.AutoRebalance {
		return nil
	}
	if _, err := c.Admin.Elect(ctx, &api.ElectRequest{All: true}); err != nil {
		return err
	}
	_, err := c.AwaitCurrent(ctx, AnyImage)
	return err
}

// inSyncOrStill is InSync, but also passes an image that has stopped changing,
// since a replica on a broker that is gone for good never catches up.
func inSyncOrStill() ImageTest {
	var last *api.Position
	var changed time.Time
	return func(image *api.ImageStatus) error {
		if last == nil || image.Position.Value() != last.Value() {
			last = image.Position
			changed = time.Now()
		}
		if time.Since(changed) > answerTimeout {
			return nil
		}
		return InSync(image)
	}
}
