package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/spec"
)

// statusTimeout is how long a paused node can hold up a status.
const statusTimeout = 2 * time.Second

// A quorumStatus says how far each copy of the metadata has come.
type quorumStatus struct {
	Backend string            `json:"backend"`
	Mode    string            `json:"mode"`
	Leader  *admin.Controller `json:"leader"` // null if there is none
	Members []quorumMember    `json:"members"`
}

// A quorumMember is one role of one node. What is not known is null.
type quorumMember struct {
	ID      int32  `json:"id"`
	Role    string `json:"role"`
	Answers bool   `json:"answers"`
	Epoch   *int64 `json:"epoch"`
	Offset  *int64 `json:"offset"`
	Lag     *int64 `json:"lag"`
}

func (a *app) quorumCommand() *cobra.Command {
	status := &cobra.Command{
		Use:   "status",
		Short: "Show who leads, and how far behind the others are",
		Long: `Show the leader, voters and observers of a raft quorum, or on other backends the controller, its
standbys and the brokers. Offsets and lag count chunks of records. A standby has an offset only
in a mode that keeps a log.`,
		Example: "  kctl quorum status",
		Args:    arguments(0, 0),
	}
	format := dataFormatFlag(status)
	a.online(status, func(ctx context.Context, c *connection, _ []string) error {
		s := c.quorum(ctx)
		if format.json() {
			return writeJSON(a.stdout, s)
		}
		fmt.Fprintf(a.stdout, "%s: %s\n\n", c.cfg.Backend, describeController(s.Leader, c.unreachable))
		t := newTable(a.stdout, "NODE", "ROLE", "STATE", "EPOCH", "OFFSET", "LAG")
		for _, m := range s.Members {
			t.row(m.ID, m.Role, map[bool]string{true: "up", false: "unreachable"}[m.Answers], known(m.Epoch), known(m.Offset), known(m.Lag))
		}
		return t.Flush()
	})
	return group("quorum", "Inspect the controllers, or recover them from a loss of data", "  kctl quorum status", status, a.quorumRecover())
}

// describeController takes the controllers whose hosts are out of reach, since one of those may be active.
func describeController(c *admin.Controller, unreachable []string) string {
	if c == nil && len(unreachable) > 0 {
		return "no active controller within reach"
	}
	if c == nil {
		return "no active controller"
	}
	return fmt.Sprintf("controller %d, epoch %d", c.ID, c.Epoch)
}

func known(n *int64) string {
	if n == nil {
		return ""
	}
	return fmt.Sprint(*n)
}

func (c *connection) quorum(ctx context.Context) quorumStatus {
	target := c.cfg.Target
	about := target.Driver.Describe()
	s := quorumStatus{Backend: about.Name, Mode: target.Mode.Name}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	replies := c.Statuses(ctx, c.cfg.IDs(), &api.StatusRequest{})

	var head *api.Position
	for id, reply := range replies {
		// A deposed controller may not know it yet.
		if status := reply.Controller; status.GetActive() && (s.Leader == nil || status.Epoch > s.Leader.Epoch) {
			s.Leader, head = &admin.Controller{ID: id, Epoch: status.Epoch}, status.Image.GetPosition()
		}
	}
	add := func(id int32, role string, at *api.Position) {
		m := quorumMember{ID: id, Role: role, Answers: replies[id] != nil}
		if at != nil {
			m.Epoch, m.Offset = &at.Epoch, &at.Seq
			if head != nil {
				m.Lag = new(own.Lag(head.Value(), at.Value(), target.Mode.Pull))
			}
		}
		s.Members = append(s.Members, m)
	}
	leader, standby, broker := "controller", "standby", "broker"
	if about.Embedded {
		leader, standby, broker = "leader", "voter", "observer"
	}
	for _, n := range c.cfg.Nodes {
		switch {
		case s.Leader != nil && s.Leader.ID == n.ID:
			add(n.ID, leader, head)
		case n.Has(spec.RoleController) && target.Mode.Pull:
			add(n.ID, standby, replies[n.ID].GetController().GetImage().GetPosition())
		case n.Has(spec.RoleController):
			add(n.ID, standby, nil)
		}
	}
	for _, n := range c.cfg.Nodes {
		if n.Has(spec.RoleBroker) {
			add(n.ID, broker, replies[n.ID].GetBroker().GetImage().GetPosition())
		}
	}
	return s
}
