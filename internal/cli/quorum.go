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
	return group("quorum", "Inspect the controllers, or recover them from a loss of data", "  kctl quorum status",
		a.quorumStatus(),
		a.quorumRecover(),
	)
}

func (a *app) quorumStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show who leads, and how far behind the others are",
		Long: `Show the leader, voters and observers of a raft quorum, or on other backends the controller, its
standbys and the brokers. Offsets and lag count chunks of records. A standby has an offset only
in a mode that keeps a log.`,
		Example: "  kctl quorum status",
		Args:    arguments(0, 0),
	}
	format := dataFormatFlag(cmd)

	return a.online(cmd, func(ctx context.Context, c *connection, _ []string) error {
		status := c.quorum(ctx)
		if format.json() {
			return writeJSON(a.stdout, status)
		}

		fmt.Fprintf(a.stdout, "%s: %s\n\n", c.cluster.Backend, describeController(status.Leader, c.unreachable))
		t := newTable(a.stdout, "NODE", "ROLE", "STATE", "EPOCH", "OFFSET", "LAG")
		for _, m := range status.Members {
			t.row(m.ID, m.Role, m.state(), cellIfKnown(m.Epoch), cellIfKnown(m.Offset), cellIfKnown(m.Lag))
		}
		return t.Flush()
	})
}

func (m quorumMember) state() string {
	if m.Answers {
		return "up"
	}
	return "unreachable"
}

// describeController names the active controller, which may be nil.
// It also takes the controllers whose hosts are out of reach, since the active one may be among them.
func describeController(c *admin.Controller, unreachable []string) string {
	if c == nil && len(unreachable) > 0 {
		return "no active controller within reach"
	}
	if c == nil {
		return "no active controller"
	}
	return fmt.Sprintf("controller %d, epoch %d", c.ID, c.Epoch)
}

// quorum asks every node how far it has come. The controllers are listed before the brokers.
func (c *connection) quorum(ctx context.Context) quorumStatus {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	poll := quorumPoll{
		target:  c.cluster.Target,
		replies: c.Statuses(ctx, c.cluster.IDs(), &api.StatusRequest{}),
	}
	poll.findLeader()

	status := quorumStatus{
		Backend: poll.target.Driver.Describe().Name,
		Mode:    poll.target.Mode.Name,
		Leader:  poll.leader,
	}
	for _, n := range c.cluster.Nodes {
		if n.Has(spec.RoleController) {
			status.Members = append(status.Members, poll.controller(n.ID))
		}
	}
	for _, n := range c.cluster.Nodes {
		if n.Has(spec.RoleBroker) {
			status.Members = append(status.Members, poll.broker(n.ID))
		}
	}
	return status
}

// A quorumPoll holds what the nodes have said of themselves.
type quorumPoll struct {
	target  spec.Target
	replies map[int32]*api.StatusReply // has no entry for a node that did not answer

	// Both are nil if no controller is active.
	leader         *admin.Controller
	leaderPosition *api.Position
}

// findLeader takes the active controller with the highest epoch, since a deposed one may not know it yet.
func (p *quorumPoll) findLeader() {
	for id, reply := range p.replies {
		controller := reply.Controller
		if !controller.GetActive() {
			continue
		}
		if p.leader == nil || controller.Epoch > p.leader.Epoch {
			p.leader = &admin.Controller{ID: id, Epoch: controller.Epoch}
			p.leaderPosition = controller.Image.GetPosition()
		}
	}
}

// roleNames has what the roles are called on one backend.
type roleNames struct {
	leader  string
	standby string
	broker  string
}

// roleNames uses raft's words where the controllers are themselves the store.
func (p *quorumPoll) roleNames() roleNames {
	if p.target.Driver.Describe().Embedded {
		return roleNames{leader: "leader", standby: "voter", broker: "observer"}
	}
	return roleNames{leader: "controller", standby: "standby", broker: "broker"}
}

func (p *quorumPoll) controller(id int32) quorumMember {
	if p.leader != nil && p.leader.ID == id {
		return p.member(id, p.roleNames().leader, p.leaderPosition)
	}
	// A standby keeps up with the metadata only in a mode that has a log.
	var position *api.Position
	if p.target.Mode.Pull {
		position = p.replies[id].GetController().GetImage().GetPosition()
	}
	return p.member(id, p.roleNames().standby, position)
}

func (p *quorumPoll) broker(id int32) quorumMember {
	position := p.replies[id].GetBroker().GetImage().GetPosition()
	return p.member(id, p.roleNames().broker, position)
}

// member describes one role of a node, whose position is nil if it is not known.
func (p *quorumPoll) member(id int32, role string, position *api.Position) quorumMember {
	m := quorumMember{ID: id, Role: role, Answers: p.replies[id] != nil}
	if position == nil {
		return m
	}
	m.Epoch = &position.Epoch
	m.Offset = &position.Seq
	if p.leaderPosition != nil {
		m.Lag = new(own.Lag(p.leaderPosition.Value(), position.Value(), p.target.Mode))
	}
	return m
}
