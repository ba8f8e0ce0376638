package controller

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kctl/kctl/internal/core/api"
)

// hangTimeouts is for how many failure timeouts a commit may make no progress before it counts as hanging.
const hangTimeouts = 2

// A commitWatch tells how long the store has kept the controller waiting. A nil one ignores its calls.
type commitWatch struct {
	created time.Time
	// lastProgress is a time.Duration since created, or 0 between commits.
	lastProgress atomic.Int64
}

// progress notes that a commit has begun, or that the store is ready for more of it.
// So a commit that takes long only because it is large does not count as hanging.
func (w *commitWatch) progress() {
	if w != nil {
		w.lastProgress.Store(int64(time.Since(w.created)))
	}
}

func (w *commitWatch) done() {
	if w != nil {
		w.lastProgress.Store(0)
	}
}

func (w *commitWatch) waited() time.Duration {
	lastProgress := time.Duration(w.lastProgress.Load())
	if lastProgress == 0 {
		return 0
	}
	return time.Since(w.created) - lastProgress
}

// Problems says what keeps this node from doing its job as the controller. A standby has none.
func (c *Controller) Problems() []*api.Problem {
	var problems []*api.Problem
	if waited := c.opts.Core.commits.waited(); waited > hangTimeouts*c.opts.FailureTimeout {
		text := fmt.Sprintf("has waited %s for a commit", api.Roughly(waited))
		problems = append(problems, &api.Problem{Kind: "commit-hangs", Text: text})
	}

	t, err := c.currentTerm()
	if err != nil {
		return problems
	}
	if refusal, _ := t.refusal.Get(); refusal != "" {
		problems = append(problems, &api.Problem{Kind: "write-refused", Text: refusal})
	}
	if t.lostBrokers.Load() {
		const text = "has lost contact with most brokers, which a standby still reaches"
		problems = append(problems, &api.Problem{Kind: "lost-brokers", Text: text})
	}
	return problems
}
