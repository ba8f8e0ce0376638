package own

import (
	"context"
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/spec"
)

// Status is how a cluster is doing, as `kctl cluster status` prints it.
type Status struct {
	Backend   string `json:"backend"`
	Mode      string `json:"mode"`
	ClusterID string `json:"cluster_id"`
	// Controller is nil when none is active.
	Controller *admin.Controller `json:"controller"`
	// Bootstrap lists the Kafka addresses of the running brokers, with commas.
	Bootstrap string        `json:"bootstrap"`
	Nodes     []NodeStatus  `json:"nodes"`
	Store     []StoreStatus `json:"store"`
	// Network is nil on loopback.
	Network *NetworkStatus `json:"network,omitempty"`
	// Metadata is nil when no node answers.
	Metadata *Counts `json:"metadata"`
}

// NetworkStatus is an emulated network as it was asked for, and its faults. In a cut, an empty name is every other host.
type NetworkStatus struct {
	Name    string  `json:"name"`
	RTTMS   float64 `json:"rtt_ms"`
	FsyncMS float64 `json:"fsync_ms"`
	emulated.Faults
}

// NodeStatus is one node's row.
type NodeStatus struct {
	ID          int32       `json:"id"`
	Roles       []spec.Role `json:"roles"`
	State       string      `json:"state"` // running, paused or stopped; unknown if its host is out of reach
	PID         int         `json:"pid"`
	KafkaAddr   string      `json:"kafka_addr"`
	MetricsAddr string      `json:"metrics_addr"`
	Rack        string      `json:"rack,omitempty"`

	// Controller is "active", "taking over" or "standby", if the node has that role and answers.
	Controller string `json:"controller,omitempty"`
	// Abstains says why a controller takes no part in elections, as after a loss of its data.
	Abstains string `json:"abstains,omitempty"`
	// Broker is "active", "draining", "fenced" or "unregistered", if it has that role.
	Broker      string `json:"broker,omitempty"`
	Leaderships int64  `json:"leaderships"`
	Replicas    int64  `json:"replicas"`
	// Lag is how many chunks the broker is behind; nil if that is not known.
	Lag *int64 `json:"lag"`
}

// StoreStatus is the row of a member of a local store.
type StoreStatus struct {
	Name  string `json:"name"`
	State string `json:"state"`
	PID   int    `json:"pid"`
	Rack  string `json:"rack,omitempty"`
}

// Counts sums up the metadata.
type Counts struct {
	// Source is the node that they come from: the active controller, or else the least behind.
	Source          int32 `json:"source"`
	Topics          int64 `json:"topics"`
	Partitions      int64 `json:"partitions"`
	Offline         int64 `json:"offline_partitions"`
	UnderReplicated int64 `json:"under_replicated_partitions"`
	Reassigning     int64 `json:"reassigning_partitions"`
}

// Status asks every running node, if it can. It needs the description but no controller, and takes a few seconds at most.
func (c *Cluster) Status(ctx context.Context) Status {
	s := Status{Backend: c.about().Name, Mode: c.Spec.Target.Mode.Name, ClusterID: c.Spec.ID, Store: []StoreStatus{}}
	for _, name := range c.Names(spec.RoleStore) {
		state, pid := c.describeProcess(name)
		s.Store = append(s.Store, StoreStatus{Name: name, State: state, PID: pid, Rack: c.Member(name).Zone})
	}
	if n := c.Network; n.Emulated() {
		s.Network = &NetworkStatus{n.Preset, clock.Milliseconds(n.RTT), clock.Milliseconds(n.Fsync), c.Faults()}
	}
	var running []int32
	var bootstrap []string
	for _, n := range c.Spec.Nodes {
		row := NodeStatus{ID: n.ID, Roles: n.Roles, KafkaAddr: n.KafkaAddr(), MetricsAddr: n.MetricsListen, Rack: n.Rack}
		if row.State, row.PID = c.describeProcess(harness.Name(n.ID)); row.State == "running" {
			running = append(running, n.ID)
			if row.KafkaAddr != "" {
				bootstrap = append(bootstrap, row.KafkaAddr)
			}
		}
		s.Nodes = append(s.Nodes, row)
	}
	if s.Bootstrap = strings.Join(bootstrap, ","); c.adminErr != nil {
		return s
	}

	asking, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	replies := c.Admin.Statuses(asking, running, &api.StatusRequest{})
	for id, reply := range replies {
		if reply.Controller.GetActive() && (s.Controller == nil || reply.Controller.Epoch > s.Controller.Epoch) {
			s.Controller = &admin.Controller{ID: id, Epoch: reply.Controller.Epoch}
		}
	}
	source, image := c.bestImage(ctx, s.Controller, running, replies)
	if image != nil {
		s.Metadata = &Counts{
			Source: source, Topics: image.Topics, Partitions: image.Partitions,
			Offline: image.Offline, UnderReplicated: image.UnderReplicated, Reassigning: image.Reassigning,
		}
	}
	for i := range s.Nodes {
		s.Nodes[i].fill(replies[s.Nodes[i].ID], replies[source].GetController(), image, c.Spec.Target.Mode.Pull)
	}
	return s
}

func (c *Cluster) describeProcess(name string) (state string, pid int) {
	p := c.Process(name)
	now := p.State()
	if now.Alive() {
		pid = p.ID().PID
	}
	return now.String(), pid
}

// latestImage returns the later of a node's images.
func latestImage(reply *api.StatusReply) *api.ImageStatus {
	controller, broker := reply.GetController().GetImage(), reply.GetBroker().GetImage()
	if controller == nil || broker.GetPosition().Value().Compare(controller.Position.Value()) > 0 {
		return broker
	}
	return controller
}

// bestImage asks one node for what each broker holds, which costs it a scan.
func (c *Cluster) bestImage(ctx context.Context, active *admin.Controller, ids []int32, replies map[int32]*api.StatusReply) (int32, *api.ImageStatus) {
	source, best := int32(-1), backend.Position{}
	for _, id := range ids {
		if at := latestImage(replies[id]).GetPosition().Value(); at.Compare(best) > 0 {
			source, best = id, at
		}
	}
	if active != nil {
		source = active.ID
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	reply, _ := c.Admin.Status(ctx, source, &api.StatusRequest{Loads: true})
	return source, latestImage(reply)
}

func (row *NodeStatus) fill(own *api.StatusReply, source *api.ControllerStatus, image *api.ImageStatus, log bool) {
	row.Abstains = own.GetController().GetAbstains()
	switch controller := own.GetController(); {
	case controller.GetActive():
		row.Controller = "active"
	case controller.GetTakingOver():
		row.Controller = "taking over"
	case controller != nil:
		row.Controller = "standby"
	}
	if image == nil || !slices.Contains(row.Roles, spec.RoleBroker) {
		return
	}
	row.Broker = "unregistered"
	for _, b := range image.Brokers {
		if b.Id == row.ID {
			row.Broker, row.Leaderships, row.Replicas = b.State, b.Leaderships, b.Replicas
		}
	}
	at := own.GetBroker().GetImage().GetPosition()
	if at == nil && row.State != "stopped" {
		at = source.GetBrokerPositions()[row.ID]
	}
	if at != nil {
		row.Lag = new(Lag(image.Position.Value(), at.Value(), log))
	}
}

// Lag returns how many chunks a position is behind the controller's. Without a log, a new epoch
// counts from 0 again, and begins with the whole image.
func Lag(controller, at backend.Position, log bool) int64 {
	if !log && at.Epoch < controller.Epoch {
		return controller.Seq + 1
	}
	return max(0, controller.Seq-at.Seq)
}
