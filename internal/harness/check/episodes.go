package check

// This file plays a run's schedule of faults.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

// topicsAroundFaults is how many topics a client must keep before the first fault, and again after the last.
const topicsAroundFaults = 3

// playSchedule plays the first episode in any case, and further ones until the time is up.
func (r *run) playSchedule(ctx context.Context) error {
	if err := r.awaitKeptTopics(ctx, topicsAroundFaults); err != nil {
		return err
	}
	began := time.Now()
	if err := r.playFirstEpisode(ctx); err != nil {
		return err
	}
	for i := 1; i < len(r.schedule) && time.Since(began) < r.opts.Duration; i++ {
		if err := r.playEpisode(ctx, i); err != nil {
			return err
		}
	}
	return r.awaitKeptTopics(ctx, topicsAroundFaults)
}

// playFirstEpisode tests the fencing of a deposed controller, which no run may lack.
// An election that nobody planned can spoil that test, so the episode is repeated until it has worked.
func (r *run) playFirstEpisode(ctx context.Context) error {
	began := time.Now()
	for {
		if err := r.playEpisode(ctx, 0); err != nil {
			return err
		}
		if !r.hasStandby() || r.awaitFencing(ctx) == nil {
			return nil
		}
		if time.Since(began) >= r.job.Shape.WaitLimit {
			// The verdict will say that fencing is untested.
			return nil
		}
	}
}

func (r *run) playEpisode(ctx context.Context, index int) error {
	episode := r.schedule[index]
	r.opts.Progress(fmt.Sprintf("episode %d", index+1))
	if !episode.SkipsRecovery {
		if err := r.awaitKeptTopics(ctx, 1); err != nil {
			return err
		}
	}
	for _, step := range episode.Steps(r.job.Timeout()/4, r.job.Shape.WaitLimit/4) {
		err := r.playStep(ctx, step)
		// A controller may lose its term before it can freeze. It has then been killed instead.
		if err != nil && !errors.Is(err, harness.ErrNotFrozen) {
			return fmt.Errorf("play episode %d: %w", index+1, err)
		}
	}

	if !wait.For(ctx, episode.Hold) {
		return context.Cause(ctx)
	}
	if episode.AwaitsProgress {
		if err := r.awaitProgress(ctx); err != nil {
			return fmt.Errorf("in episode %d %w", index+1, err)
		}
	}
	for _, step := range scenario.Restore() {
		if err := r.playStep(ctx, step); err != nil {
			return fmt.Errorf("end episode %d: %w", index+1, err)
		}
	}
	return nil
}

func (r *run) playStep(ctx context.Context, step scenario.Step) error {
	return r.withinLimit(ctx, func(ctx context.Context) error {
		_, err := r.cluster.Play(ctx, step, r.awaitSuccessor)
		return err
	})
}

// awaitSuccessor waits for the only milestone of a schedule that the player does not know: a new controller
// after a freeze. It never fails, since without a successor a freeze is just one more pause.
func (r *run) awaitSuccessor(ctx context.Context, _ harness.AimedStep, _ scenario.Milestone) error {
	if !r.hasStandby() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.job.Shape.WaitLimit/2)
	defer cancel()
	_, _ = r.nodes.Leader(ctx, spec.RoleController)
	return nil
}

// awaitFencing waits a while for the store to answer a deposed controller's write.
func (r *run) awaitFencing(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.callTimeout())
	defer cancel()
	return wait.Until(ctx, pollInterval, func() error {
		events, err := r.nodes.Events(ctx)
		r.evidence.events = append(r.evidence.events, events...)
		if err != nil {
			return err
		}
		return harness.FencingTested(r.evidence.events, r.cluster.Injections())
	})
}

// awaitKeptTopics waits until a client has kept so many more topics.
func (r *run) awaitKeptTopics(ctx context.Context, count int) error {
	before, _ := r.keptTopics.Get()
	enough := func(now int) bool { return now >= before+count }
	return r.withinLimit(ctx, func(ctx context.Context) error {
		if _, err := r.keptTopics.Await(ctx, enough); err != nil {
			return fmt.Errorf("%w: a client cannot create, configure and read a topic%s",
				err, r.evidence.history.lastFailure())
		}
		return nil
	})
}
