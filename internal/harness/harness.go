// Package harness starts, breaks, watches and audits a cluster, whoever's controllers it runs.
// kctl's own are in the package own, and real Kafka's in the package kafka.
//
// Start reading at [TestCluster.Trial], which plays a scenario into a record.
// The package measure turns that record into figures.
package harness

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// ErrSharedProcesses refuses a shape in which brokers share processes.
var ErrSharedProcesses = errors.New("each broker needs a process of its own; raise --broker-processes")

// ErrViolation marks a trial in which the cluster did what it must never do.
var ErrViolation = errors.New("verification failed")

// A Target is something that can be run: one of kctl's backends in a mode, or a reference.
type Target interface {
	fmt.Stringer
	// Check says why the target cannot run on this machine.
	Check(context.Context, *config.Config) error
	// Plan says what a shape will need, or why it cannot be built. It starts nothing.
	Plan(Shape) (Needs, error)
	// Pace guesses how long the work on a shape takes, which Plan has accepted.
	Pace(Shape) Pace
	// Refuse says why one of a scenario's steps cannot be played on a shape, or returns nil.
	Refuse(Shape, scenario.Scenario) error
	// Start adds the processes to the fleet, and returns once they serve the shape's topics.
	// A subject that it returns beside an error is closed all the same.
	Start(context.Context, *Fleet, Shape) (Subject, error)
}

// A Reference is a Target that runs real Kafka.
type Reference interface {
	Target
	// Program is what `kctl setup` fetches and `kctl doctor` looks for, with its home if the user names one.
	Program(*config.Config) (program jvm.Program, home string)
	// OwnTimeout returns how long a dead broker goes unnoticed under Kafka's own timers,
	// and whether the target keeps those if the user names no failure timeout.
	OwnTimeout(*config.Config) (timeout time.Duration, byDefault bool)
}

// Needs is what a target says of itself before anything starts. The estimates cover all its processes.
type Needs struct {
	Backend, Mode string
	// Embedded says that the controllers are the store.
	Embedded bool
	// These four are from the description of one of kctl's own backends.
	Title      string
	Liveness   backend.Liveness
	ModelOf    backend.KafkaController
	NoElection bool
	// BatchesWrites says that many partitions change in one write.
	BatchesWrites bool
	// WarmUp names the cheapest scenario that warms the target up. It is empty if settling does that.
	WarmUp string
	// StartWarmsWrites says that only a new controller's reading needs that warm-up.
	StartWarmsWrites bool
	// ControllerTimeout is how long a dead controller goes unnoticed. Only real Kafka says.
	ControllerTimeout time.Duration
	// Whole is nil unless the brokers are real.
	Whole *Footprint
	backend.Report
}

// A Footprint is what real brokers need of the machines, beside memory and disk.
type Footprint struct {
	// Cores is how many it takes for all processes to keep their sessions through a recovery.
	Cores float64
	// OpenFiles and Mappings are those of the busiest broker.
	OpenFiles, Mappings int64
	// SparseBytes is the size of all index files, which take next to no room where files can be sparse.
	SparseBytes int64
}

// A Subject is a target's running cluster. The fleet starts, signals and meters its processes.
type Subject interface {
	// Leader waits until a controller is active or a member of the store leads, and returns its name.
	Leader(context.Context, spec.Role) (string, error)
	// Settle waits until all is in sync and current, with the preferred leaders. Every process is running.
	Settle(context.Context) error
	// AwaitServing waits until processes that have been started again do their jobs.
	// Unlike Settle, it changes nothing.
	AwaitServing(ctx context.Context, names ...string) error
	// Write has a small change acknowledged, and returns a number that an [Audit] must show from then on.
	Write(context.Context) (int64, error)
	// Probe is Write for a cluster in any state.
	// It waits for no broker, and leaves a commit with the cause trace.Admin.
	Probe(context.Context) (int64, error)
	// Events returns what has happened since the last call, on the harness's clock. It changes nothing in the cluster.
	Events(context.Context) ([]trace.Event, error)
	// Audit reads the store and the running brokers at one point, without believing any controller.
	Audit(context.Context) (*Audit, error)
	// Report returns the settings in force, with what only a running store can tell.
	Report() backend.Report
	// Close leaves a user's own store as it was found. The processes are gone by then.
	Close(context.Context) error
}

// An Actor is a Subject that knows the actions which are more than a signal.
type Actor interface {
	// Act does one of them. For a freeze, it returns once the named controller has stopped itself.
	Act(ctx context.Context, do scenario.Action, name string) error
}

// A Prompter is a Subject whose new controller writes nothing until it is asked to.
type Prompter interface {
	// PromptSuccessor waits for a successor to the controller that is down, and has it make its first write.
	PromptSuccessor(context.Context) error
}

// A Warmer is a Subject whose controllers are slow until they have done their work once.
type Warmer interface {
	// WarmUp exercises each one that has started since the last call. It takes a settled cluster, and leaves one.
	WarmUp(context.Context) error
}

// A Weigher is a Subject whose controllers' resident size says more about their settings than about their needs.
type Weigher interface {
	// LiveHeap returns the bytes that the active controller keeps alive. It stalls it, so no trial may follow.
	LiveHeap(context.Context) (int64, error)
}

// A MessageKeeper is a Subject whose brokers store messages. Producers run through each of its trials.
type MessageKeeper interface {
	// MinISR returns the min.insync.replicas that is in force for a topic.
	MinISR(topology.Topic) int
}

// Name returns the name of a node's process.
func Name(id int32) string { return strconv.Itoa(int(id)) }

// Describe names a process in a sentence.
func Describe(name string) string {
	if _, err := strconv.Atoi(name); err == nil {
		return "node " + name
	}
	return name
}
