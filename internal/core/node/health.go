package node

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/wait"
)

// problems is what the status, /healthz and the log all say is wrong with the node.
func (n *node) problems() []*api.Problem {
	var problems []*api.Problem
	if n.controller != nil {
		problems = append(problems, n.controller.Problems()...)
	}
	if n.brokers != nil {
		problems = append(problems, n.brokers.Problems()...)
	}
	return problems
}

// health fails for a node that has a problem, and for a broker that is not active. A standby controller is healthy.
func (n *node) health(w http.ResponseWriter, _ *http.Request) {
	var reasons []string
	for _, p := range n.problems() {
		reasons = append(reasons, "the node "+p.Text)
	}
	if n.brokers != nil && !n.brokers.Serving() {
		reasons = append(reasons, "the broker is not active: it is starting, fenced or shutting down")
	}

	if len(reasons) > 0 {
		http.Error(w, strings.Join(reasons, "\n"), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// logProblems warns of each problem when it appears, and says when it has passed, until ctx ends.
func (n *node) logProblems(ctx context.Context) {
	logged := map[string]bool{}
	for wait.For(ctx, n.cfg.FailureTimeout/2) {
		present := map[string]bool{}
		for _, p := range n.problems() {
			present[p.Kind] = true
			if !logged[p.Kind] {
				n.log.Warn(p.Text, "problem", p.Kind)
			}
		}
		for kind := range logged {
			if !present[kind] {
				n.log.Info("a problem has passed", "problem", kind)
			}
		}
		logged = present
	}
}
