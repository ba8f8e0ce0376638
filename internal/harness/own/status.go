package own

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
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
	// StoreLeader names the member that leads the store, which is the controller if the controllers are the store.
	// It is empty if none is known, as with a store that kctl does not run.
	StoreLeader string `json:"store_leader"`
	// Problems says in words what is wrong. It is empty if all is well.
	Problems []string `json:"problems"`
	// Bootstrap lists the Kafka addresses of the running brokers, with commas.
	Bootstrap string        `json:"bootstrap"`
	Nodes     []NodeStatus  `json:"nodes"`
	Store     []StoreStatus `json:"store"`
	// Network is nil unless the cluster has links that can be cut.
	Network *NetworkStatus `json:"network,omitempty"`
	// Metadata is nil when no node answers.
	Metadata *Counts `json:"metadata"`
}

// NetworkStatus is how the JSON of a status spells a [spec.Network] and its faults.
type NetworkStatus struct {
	Name    string  `json:"name"`
	RTTMS   float64 `json:"rtt_ms"`
	FsyncMS float64 `json:"fsync_ms"`
	emulated.Faults
}

// NodeStatus is one node's row.
type NodeStatus struct {
	ID    int32       `json:"id"`
	Roles []spec.Role `json:"roles"`
	// State is "running", "paused" or "stopped", or "unknown" if the node's host is out of reach.
	State       string `json:"state"`
	PID         int    `json:"pid"`
	KafkaAddr   string `json:"kafka_addr"`
	MetricsAddr string `json:"metrics_addr"`
	Rack        string `json:"rack,omitempty"`
	// Error is what a stopped node has exited with, if anything.
	Error string `json:"error,omitempty"`

	// Controller is "active", "taking over", "holding back" or "standby", if the node has that role and answers.
	Controller string `json:"controller,omitempty"`
	// Abstains says why a controller takes no part in elections, as after a loss of its data.
	Abstains string `json:"abstains,omitempty"`
	// Broker is "active", "draining", "fenced" or "unregistered", if the node has that role.
	Broker      string `json:"broker,omitempty"`
	Leaderships int64  `json:"leaderships"`
	Replicas    int64  `json:"replicas"`
	// Lag is how many chunks the broker is behind, or nil if that is not known.
	Lag *int64 `json:"lag"`
}

// StoreStatus is the row of a member of a local store.
type StoreStatus struct {
	Name  string `json:"name"`
	State string `json:"state"`
	PID   int    `json:"pid"`
	Rack  string `json:"rack,omitempty"`
	// Error is as for a node.
	Error string `json:"error,omitempty"`
}

// Counts sums up the metadata.
type Counts struct {
	// Source is the node that they come from: the active controller, or else the node that is least behind.
	Source          int32 `json:"source"`
	Topics          int64 `json:"topics"`
	Partitions      int64 `json:"partitions"`
	Offline         int64 `json:"offline_partitions"`
	UnderReplicated int64 `json:"under_replicated_partitions"`
	Reassigning     int64 `json:"reassigning_partitions"`
}

// Status asks every running node, if it can. It needs the description but no controller,
// and takes a few seconds at most.
func (c *Cluster) Status(ctx context.Context) Status {
	status := Status{
		Backend:   c.aboutBackend().Name,
		Mode:      c.Spec.Target.Mode.Name,
		ClusterID: c.Spec.ID,
		Nodes:     c.nodeRows(),
		Store:     c.storeRows(),
		Network:   c.networkStatus(),
	}
	var running []int32
	var bootstrap []string
	for _, row := range status.Nodes {
		if row.State != host.Running.String() {
			continue
		}
		running = append(running, row.ID)
		if row.KafkaAddr != "" {
			bootstrap = append(bootstrap, row.KafkaAddr)
		}
	}
	status.Bootstrap = strings.Join(bootstrap, ",")

	if c.AllStopped() {
		status.Problems = []string{"the cluster is down"}
		return status
	}

	var storeLeader, storeProblem string
	var asking sync.WaitGroup
	asking.Go(func() { storeLeader, storeProblem = c.askStoreLeader(ctx) })
	var replies map[int32]*api.StatusReply
	if c.adminErr == nil {
		replies = c.addAnswers(ctx, &status, running)
	}
	asking.Wait()

	status.StoreLeader = storeLeader
	if c.aboutBackend().Embedded && status.Controller != nil {
		status.StoreLeader = harness.Name(status.Controller.ID)
	}
	status.Problems = problemsOf(status, replies, storeProblem)
	return status
}

// nodeRows has what can be said of the nodes without asking them.
func (c *Cluster) nodeRows() []NodeStatus {
	var rows []NodeStatus
	for _, n := range c.Spec.Nodes {
		state, pid := c.describeProcess(harness.Name(n.ID))
		rows = append(rows, NodeStatus{
			ID:          n.ID,
			Roles:       n.Roles,
			State:       state,
			PID:         pid,
			KafkaAddr:   n.KafkaAddr(),
			MetricsAddr: n.MetricsListen,
			Rack:        n.Rack,
			Error:       c.errorIfStopped(harness.Name(n.ID), state),
		})
	}
	return rows
}

func (c *Cluster) storeRows() []StoreStatus {
	rows := []StoreStatus{}
	for _, name := range c.Names(spec.RoleStore) {
		state, pid := c.describeProcess(name)
		rows = append(rows, StoreStatus{
			Name:  name,
			State: state,
			PID:   pid,
			Rack:  c.Member(name).Zone,
			Error: c.errorIfStopped(name, state),
		})
	}
	return rows
}

func (c *Cluster) describeProcess(name string) (state string, pid int) {
	process := c.Process(name)
	now := process.State()
	if !now.Alive() {
		return now.String(), 0
	}
	return now.String(), process.ID().PID
}

func (c *Cluster) errorIfStopped(name, state string) string {
	if state != host.Gone.String() {
		return ""
	}
	return c.FinalError(name)
}

func (c *Cluster) networkStatus() *NetworkStatus {
	if err := c.Hosts.CheckFaults(); err != nil {
		return nil
	}
	network := c.Network()
	return &NetworkStatus{
		Name:    network.Preset,
		RTTMS:   clock.Milliseconds(network.RTT),
		FsyncMS: clock.Milliseconds(network.Fsync),
		Faults:  c.Faults(),
	}
}

// addAnswers asks the running nodes, and fills in the controller, the metadata and the rest of each node's row.
// It returns their replies.
func (c *Cluster) addAnswers(ctx context.Context, status *Status, running []int32) map[int32]*api.StatusReply {
	asking, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	replies := c.Admin.Statuses(asking, running, &api.StatusRequest{})
	status.Controller = activeController(replies)
	for i := range status.Nodes {
		row := &status.Nodes[i]
		row.fillController(replies[row.ID].GetController())
	}

	source := leastBehind(running, replies)
	if status.Controller != nil {
		source = status.Controller.ID
	}
	image := c.imageWithLoads(ctx, source)
	if image == nil {
		return replies
	}
	status.Metadata = &Counts{
		Source:          source,
		Topics:          image.Topics,
		Partitions:      image.Partitions,
		Offline:         image.Offline,
		UnderReplicated: image.UnderReplicated,
		Reassigning:     image.Reassigning,
	}
	for i := range status.Nodes {
		row := &status.Nodes[i]
		if !slices.Contains(row.Roles, spec.RoleBroker) {
			continue
		}
		row.fillBroker(image)
		if at := row.brokerPosition(replies[row.ID], replies[source]); at != nil {
			row.Lag = new(Lag(image.Position.Value(), at.Value(), c.Spec.Target.Mode))
		}
	}
	return replies
}

// activeController returns the one with the highest epoch, since a deposed one may not know yet. It may be nil.
func activeController(replies map[int32]*api.StatusReply) *admin.Controller {
	var active *admin.Controller
	for id, reply := range replies {
		if !reply.Controller.GetActive() {
			continue
		}
		if active == nil || reply.Controller.Epoch > active.Epoch {
			active = &admin.Controller{ID: id, Epoch: reply.Controller.Epoch}
		}
	}
	return active
}

// leastBehind returns the first node with the latest image, or -1 if none has an image.
func leastBehind(ids []int32, replies map[int32]*api.StatusReply) int32 {
	best := int32(-1)
	var latest backend.Position
	for _, id := range ids {
		at := latestImage(replies[id]).GetPosition().Value()
		if at.Compare(latest) > 0 {
			best = id
			latest = at
		}
	}
	return best
}

// latestImage returns the later of the two images that a node with both roles has.
func latestImage(reply *api.StatusReply) *api.ImageStatus {
	controller := reply.GetController().GetImage()
	broker := reply.GetBroker().GetImage()
	if controller == nil || broker.GetPosition().Value().Compare(controller.Position.Value()) > 0 {
		return broker
	}
	return controller
}

// imageWithLoads asks one node what each broker holds, which costs it a scan. It returns nil without an answer.
func (c *Cluster) imageWithLoads(ctx context.Context, id int32) *api.ImageStatus {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	reply, err := c.Admin.Status(ctx, id, &api.StatusRequest{Loads: true})
	if err != nil {
		return nil
	}
	return latestImage(reply)
}

func (row *NodeStatus) fillController(controller *api.ControllerStatus) {
	if controller == nil {
		return
	}
	row.Abstains = controller.Abstains
	switch {
	case controller.Active:
		row.Controller = "active"
	case controller.TakingOver:
		row.Controller = "taking over"
	case controller.HoldsBack:
		row.Controller = "holding back"
	default:
		row.Controller = "standby"
	}
}

func (row *NodeStatus) fillBroker(image *api.ImageStatus) {
	row.Broker = "unregistered"
	for _, b := range image.Brokers {
		if b.Id == row.ID {
			row.Broker = b.State
			row.Leaderships = b.Leaderships
			row.Replicas = b.Replicas
		}
	}
}

// brokerPosition prefers the broker's own answer to what the controller last heard from it. It may return nil.
func (row *NodeStatus) brokerPosition(own, controllers *api.StatusReply) *api.Position {
	if at := own.GetBroker().GetImage().GetPosition(); at != nil {
		return at
	}
	if row.State == host.Gone.String() {
		return nil
	}
	return controllers.GetController().GetBrokerPositions()[row.ID]
}

// Lag returns how many chunks a position is behind the controller's. In a mode without a log, a new epoch
// counts from 0 again, and begins with the whole image.
func Lag(controller, at backend.Position, mode backend.Mode) int64 {
	if !mode.Pull && at.Epoch < controller.Epoch {
		return controller.Seq + 1
	}
	return max(0, controller.Seq-at.Seq)
}
