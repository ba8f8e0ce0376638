package admin

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// watchInterval is how often a call that is still waiting looks for a newer controller.
	watchInterval = 250 * time.Millisecond
	// surveyTimeout is how long a paused node can hold up one look for the controller.
	surveyTimeout = time.Second
	// laterEpochTimeout is how long the other nodes have to answer, once one has said that it is active.
	laterEpochTimeout = 50 * time.Millisecond
)

// Controller says which node is active, in which epoch.
type Controller struct {
	ID    int32 `json:"id"`
	Epoch int64 `json:"epoch"`
}

// Controller waits until a controller is active. Its error says why none is.
func (c *Client) Controller(ctx context.Context) (Controller, error) {
	firstPause := retryPause
	if announced, _ := c.announcedEpoch.Get(); announced > 0 {
		// The next controller will be announced too, so quick polling would only load the nodes.
		firstPause = watchInterval
	}
	longestPause := watchInterval
	if c.Timed {
		longestPause = retryPause
	}

	var active Controller
	err := wait.Poll(ctx, firstPause, longestPause, func() error {
		var err error
		active, err = c.survey(ctx, 0)
		return err
	})
	if err != nil {
		return Controller{}, err
	}
	c.lastActive.Store(&active)
	return active, nil
}

// Announce tells the client of a new controller. Calls turn to it at once, where they would have had to find it.
func (c *Client) Announce(active Controller) {
	if c.conns[active.ID] != nil {
		c.lastActive.Store(&active)
		c.announcedEpoch.Set(active.Epoch)
	}
}

// awaitAnnouncement waits until a controller of a later epoch is announced, or ctx ends.
func (c *Client) awaitAnnouncement(ctx context.Context, epoch int64) {
	_, _ = c.announcedEpoch.Await(ctx, func(announced int64) bool { return announced > epoch })
}

// forget makes the next attempt search for the controller, unless a later one than the failed one is known already.
func (c *Client) forget(failed Controller) {
	if last := c.lastActive.Load(); last != nil && last.Epoch <= failed.Epoch {
		c.lastActive.CompareAndSwap(last, nil)
	}
}

// choose returns the controller that was last known. If there is none, it searches until it finds or is told of one.
func (c *Client) choose(ctx context.Context) (Controller, error) {
	for {
		announced, _ := c.announcedEpoch.Get()
		if last := c.lastActive.Load(); last != nil {
			return *last, nil
		}

		search, stop := untilFirstReturns(ctx, func(ctx context.Context) { c.awaitAnnouncement(ctx, announced) })
		found, err := c.Controller(search)
		stop()
		if err == nil || ctx.Err() != nil {
			return found, err
		}
	}
}

// untilSuperseded returns a context that ends when a higher epoch is seen. A deadline would not
// do: a paused controller never answers, and a sound one may take minutes over a large request.
func (c *Client) untilSuperseded(ctx context.Context, epoch int64) (context.Context, func()) {
	announced := func(ctx context.Context) { c.awaitAnnouncement(ctx, epoch) }
	found := func(ctx context.Context) {
		for wait.For(ctx, watchInterval) {
			if _, err := c.survey(ctx, epoch+1); err == nil {
				return
			}
		}
	}
	return untilFirstReturns(ctx, announced, found)
}

// untilFirstReturns runs the watchers, and returns a context that ends when one of them returns.
// Its stop ends the context, and waits for them all.
func untilFirstReturns(ctx context.Context, watchers ...func(context.Context)) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	for _, watch := range watchers {
		wg.Go(func() {
			defer cancel()
			watch(ctx)
		})
	}
	return ctx, func() {
		cancel()
		wg.Wait()
	}
}

// survey asks all controllers at once, and returns the latest that is active with an epoch of at least minEpoch.
func (c *Client) survey(ctx context.Context, minEpoch int64) (Controller, error) {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()

	type answer struct {
		reply *api.StatusReply
		err   error
	}
	answers := make(chan answer, len(c.controllers))
	for _, id := range c.controllers {
		wg.Go(func() {
			reply, err := c.Status(ctx, id, &api.StatusRequest{})
			answers <- answer{reply, err}
		})
	}

	var latest *Controller
	var standbys []*api.StatusReply
	var failure error
	for range c.controllers {
		a := <-answers
		role := a.reply.GetController()
		switch {
		case a.err != nil:
			failure = a.err
		case role.GetActive() && role.Epoch >= minEpoch:
			latest = &Controller{ID: a.reply.Node, Epoch: role.Epoch}
			minEpoch = role.Epoch
			// A node that is cut off from its store does not know that it is deposed, so the others get a moment.
			timer := time.AfterFunc(laterEpochTimeout, cancel)
			defer timer.Stop()
		default:
			standbys = append(standbys, a.reply)
		}
	}

	if latest == nil {
		why := whyNoController(len(c.controllers), standbys, failure)
		return Controller{}, fmt.Errorf("no active controller: %w", why)
	}
	return *latest, nil
}

// whyNoController explains a survey from the replies that it got, and the error of a node that gave none.
func whyNoController(total int, standbys []*api.StatusReply, failure error) error {
	if len(standbys) == 0 {
		return fmt.Errorf("none of the %d controllers answers, so there is no quorum (%w)", total, failure)
	}
	for _, s := range standbys {
		if s.Controller.GetTakingOver() {
			return fmt.Errorf("node %d is still taking over", s.Node)
		}
	}

	why := fmt.Sprintf("%d of %d controllers answer, but none has been elected; "+
		"the store needs a quorum: a majority of its members, and its primary if it has one", len(standbys), total)
	for _, s := range standbys {
		if last := s.Controller.GetLastError(); last != "" {
			return fmt.Errorf("%s (node %d: %s)", why, s.Node, last)
		}
	}
	return errors.New(why)
}
