package whole

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// lookInterval is how late a change in a broker's Metadata can be seen, beside the time that an answer takes.
	lookInterval = 20 * time.Millisecond
	// timePerViewed spaces the requests for many partitions, so that they take about a percent of a core.
	timePerViewed = 400 * time.Microsecond
	// answerLimit gives up on a connection that a fault has left dead.
	answerLimit = 10 * time.Second
)

// A watcher follows one broker's Metadata.
//
// Asking for every partition at each look would take the cores from the recovery. So it watches one small topic that
// waits for a change, and asks about the others only when that change has come.
type watcher struct {
	member harness.Member
	shared *watch

	process host.ID
	conn    *wire.Conn
	view    view
	// refreshed is when it last asked for all topics, and running has the brokers that ran at its last sight.
	refreshed time.Time
	running   map[int32]bool
	// chosen is nil if the view has changed since the sentinel was chosen.
	chosen *sentinel
}

// A sentinel is the smallest of the topics with the worst trouble, while some brokers run.
type sentinel struct {
	topic   string
	awaited trouble
	running map[int32]bool
}

func (w *watcher) run(ctx context.Context) {
	defer w.disconnect()
	for wait.For(ctx, lookInterval) {
		running := w.shared.runningBrokers()
		if !running[w.member.IDs[0]] {
			continue
		}
		if process := w.shared.fleet.Process(w.member.Name).ID(); process != w.process {
			w.beginProcess(process)
		}
		// A broker that is starting, or is cut off, cannot answer. The next look tries again.
		if err := w.look(ctx, running); err != nil {
			w.disconnect()
		}
	}
}

func (w *watcher) beginProcess(process host.ID) {
	w.disconnect()
	w.process = process
	w.view = view{topics: map[string][]partition{}}
	w.refreshed = time.Time{}
	w.chosen = nil
	w.shared.add(sight{node: w.member.IDs[0], at: clock.Now(), newProcess: &process})
}

func (w *watcher) look(ctx context.Context, running map[int32]bool) error {
	if time.Since(w.refreshed) > w.refreshInterval() {
		err := w.ask(ctx, nil, running)
		w.refreshed = time.Now()
		return err
	}
	probe := w.view.topics[probeTopic]
	if probe != nil && !slices.Equal(probe[0].replicas, w.shared.expectedProbe()) {
		if err := w.ask(ctx, []string{probeTopic}, running); err != nil {
			return err
		}
	}

	watched := w.sentinel(running)
	if watched.awaited == noTrouble {
		return nil
	}
	if err := w.ask(ctx, []string{watched.topic}, running); err != nil {
		return err
	}
	if worstTrouble(w.view.topics[watched.topic], running) == watched.awaited {
		return nil
	}
	if others := w.troubled(running); len(others) > 0 {
		return w.ask(ctx, others, running)
	}
	return nil
}

// refreshInterval is short while the broker lacks some topics, since there is then no sentinel for them.
func (w *watcher) refreshInterval() time.Duration {
	if len(w.view.topics) == 0 {
		return 0
	}
	return max(time.Duration(w.shared.partitions)*timePerViewed, 200*time.Millisecond)
}

// sentinel keeps its choice while nothing changes, since choosing goes through every partition.
func (w *watcher) sentinel(running map[int32]bool) sentinel {
	if w.chosen != nil && maps.Equal(w.chosen.running, running) {
		return *w.chosen
	}
	chosen := sentinel{running: running}
	for candidate, partitions := range w.view.topics {
		t := worstTrouble(partitions, running)
		if t > chosen.awaited || t == chosen.awaited && w.isSmaller(candidate, chosen.topic) {
			chosen.topic = candidate
			chosen.awaited = t
		}
	}
	w.chosen = &chosen
	return chosen
}

// isSmaller goes by the names where the sizes are equal, so that the same topic stays the sentinel.
func (w *watcher) isSmaller(a, b string) bool {
	sizeA, sizeB := len(w.view.topics[a]), len(w.view.topics[b])
	return sizeA < sizeB || sizeA == sizeB && a > b
}

func (w *watcher) troubled(running map[int32]bool) []string {
	var names []string
	for name, partitions := range w.view.topics {
		if worstTrouble(partitions, running) != noTrouble {
			names = append(names, name)
		}
	}
	return names
}

// ask is about all topics if it names none. It adds a sight if there is news.
func (w *watcher) ask(ctx context.Context, topics []string, running map[int32]bool) error {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	if w.conn == nil {
		conn, err := connect(ctx, w.shared.fleet, w.member)
		if err != nil {
			return err
		}
		w.conn = conn
	}
	reply, err := askMetadata(ctx, w.conn, topics)
	if err != nil {
		return err
	}
	at := clock.Now()

	news, changedISRs := w.view.merge(reply)
	if news {
		w.chosen = nil
	}
	if !news && maps.Equal(running, w.running) {
		return nil
	}
	w.running = running
	s := w.view.sumUp(running, w.shared.partitions)
	s.node = w.member.IDs[0]
	s.at = at
	s.changedISRs = changedISRs
	w.shared.add(s)
	return nil
}

func (w *watcher) disconnect() {
	if w.conn != nil {
		w.conn.Close()
		w.conn = nil
	}
}

func connect(ctx context.Context, fleet *harness.Fleet, broker harness.Member) (*wire.Conn, error) {
	socket, err := fleet.Dial(ctx, broker.Kafka)
	if err != nil {
		return nil, err
	}
	return wire.NewConn(ctx, socket)
}

func askMetadata(ctx context.Context, conn *wire.Conn, topics []string) (*kmsg.MetadataResponse, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.AllowAutoTopicCreation = false
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	reply, err := conn.Request(ctx, req)
	if err != nil {
		return nil, err
	}
	return reply.(*kmsg.MetadataResponse), nil
}
