package own

// This file says in words what is wrong with a cluster.

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/spec"
)

// storeLeaderTimeout is how long a status waits for the store's members to name a leader.
// It outlasts the second for which a paused member is waited for.
const storeLeaderTimeout = 1500 * time.Millisecond

// askStoreLeader returns the member that leads a store which kctl runs, or else says why none is known.
// For any other store it returns neither.
func (c *Cluster) askStoreLeader(ctx context.Context) (leader, problem string) {
	members := len(c.Names(spec.RoleStore))
	if members == 0 || c.storeErr != nil {
		return "", ""
	}
	if primary := c.absentPrimary(); primary != "" {
		return "", "the store has no election, and waits for its primary, " + primary
	}
	if !c.hasMajority(spec.RoleStore) {
		return "", fmt.Sprintf("the store has no quorum, with %d of its %d members running",
			len(c.Running(spec.RoleStore)), members)
	}

	ctx, cancel := context.WithTimeout(ctx, storeLeaderTimeout)
	defer cancel()
	leader, err := harness.AwaitMajorityLeader(ctx, c.store)
	if err != nil {
		return "", "no majority of the store's members follows one leader"
	}
	return leader, ""
}

// A problemList gives a problem that several processes have only once.
type problemList struct {
	problems []sharedProblem
}

type sharedProblem struct {
	kind string
	// first is the sentence about the first process that has it, and others names the rest.
	first  string
	others []string
}

// add notes a problem of the whole cluster.
func (l *problemList) add(sentence string) {
	l.problems = append(l.problems, sharedProblem{first: sentence})
}

func (l *problemList) addFor(name, kind, sentence string) {
	i := slices.IndexFunc(l.problems, func(p sharedProblem) bool { return p.kind == kind })
	if i < 0 {
		l.problems = append(l.problems, sharedProblem{kind: kind, first: sentence})
		return
	}
	l.problems[i].others = append(l.problems[i].others, name)
}

func (l *problemList) sentences() []string {
	sentences := []string{}
	for _, p := range l.problems {
		sentence := p.first
		if len(p.others) > 0 {
			sentence += " (and likewise " + strings.Join(p.others, ", ") + ")"
		}
		sentences = append(sentences, sentence)
	}
	return sentences
}

// problemsOf lists causes before their effects. The replies are nil if the nodes could not be asked.
func problemsOf(s Status, replies map[int32]*api.StatusReply, storeProblem string) []string {
	var list problemList
	if s.Network != nil {
		for _, name := range s.Network.Stalled {
			list.addFor(name, "stalled", fmt.Sprintf("the disk of %s is stalled", harness.Describe(name)))
		}
	}
	for _, m := range s.Store {
		list.addIfDown(m.Name, m.State, m.Error)
	}
	for _, n := range s.Nodes {
		list.addIfDown(harness.Name(n.ID), n.State, n.Error)
	}
	if storeProblem != "" {
		list.add(storeProblem)
	}
	if replies == nil {
		return list.sentences()
	}

	if s.Controller == nil {
		list.add("no controller is active")
	}
	for _, n := range s.Nodes {
		if n.State == host.Running.String() {
			list.addOfRunning(n, replies[n.ID], s.Controller != nil && s.Controller.ID == n.ID)
		}
	}
	if s.Metadata != nil && s.Metadata.Offline > 0 {
		list.add(fmt.Sprintf("there is no leader for %d of %d partitions", s.Metadata.Offline, s.Metadata.Partitions))
	}
	return list.sentences()
}

func (l *problemList) addIfDown(name, state, exitError string) {
	switch {
	case state == host.Running.String():
	case exitError != "":
		l.addFor(name, exitError, fmt.Sprintf("%s has exited: %s", harness.Describe(name), exitError))
	case state == host.Unknown.String():
		l.addFor(name, state, fmt.Sprintf("the host of %s is out of reach", harness.Describe(name)))
	default:
		l.addFor(name, state, fmt.Sprintf("%s is %s", harness.Describe(name), state))
	}
}

func (l *problemList) addOfRunning(n NodeStatus, reply *api.StatusReply, isController bool) {
	name := harness.Name(n.ID)
	subject := harness.Describe(name)
	if reply == nil {
		l.addFor(name, "silent", subject+" runs, but does not answer")
		return
	}

	if isController && reply.Broker == nil {
		subject = "the controller"
	}
	for _, p := range reply.Problems {
		l.addFor(name, p.Kind, subject+" "+p.Text)
	}
	if n.Broker == "fenced" {
		l.addFor(name, "fenced", fmt.Sprintf("broker %d runs, but is fenced", n.ID))
	}
}
