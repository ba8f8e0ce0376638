package controller

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// State is what the controller is doing. The values are Kafka's.
type State int32

// The states that have events.
const (
	Idle                       State = 0
	ControllerChange           State = 1
	BrokerChange               State = 2
	TopicChange                State = 3
	TopicDeletion              State = 4
	AlterPartitionReassignment State = 5
	AutoLeaderBalance          State = 6
	ManualLeaderBalance        State = 7
	ControlledShutdown         State = 8
	IsrChange                  State = 9
	ControllerShutdown         State = 12
	// MetadataRead is kctl's own: Kafka's brokers answer reads.
	MetadataRead State = 100
)

func (s State) String() string {
	return map[State]string{
		Idle: "Idle", ControllerChange: "ControllerChange", BrokerChange: "BrokerChange", TopicChange: "TopicChange",
		TopicDeletion: "TopicDeletion", AlterPartitionReassignment: "AlterPartitionReassignment",
		AutoLeaderBalance: "AutoLeaderBalance", ManualLeaderBalance: "ManualLeaderBalance", ControlledShutdown: "ControlledShutdown",
		IsrChange: "IsrChange", ControllerShutdown: "ControllerShutdown", MetadataRead: "MetadataRead",
	}[s]
}

// An Event is either processed or preempted, never both.
type Event struct {
	State   State
	Process func()
	// Preempt answers whoever waits for an event that is dropped. It must not block.
	Preempt func()

	queued time.Time
}

// An EventManager runs events one at a time, in the order in which they were put.
// The queue has no bound of its own: each event has a caller that waits for it.
type EventManager struct {
	idleTimeout time.Duration
	wake        chan struct{}
	state       atomic.Int32

	queueTime *prometheus.HistogramVec // without labels: a Vec, so that it can be cleared
	stateTime *prometheus.HistogramVec

	mu      sync.Mutex
	queue   []Event
	stopped bool
}

// NewEventManager returns a manager that clears its time-in-queue figures after being idle for idleTimeout.
func NewEventManager(idleTimeout time.Duration) *EventManager {
	buckets := prometheus.ExponentialBuckets(100e-6, 4, 11)
	m := &EventManager{
		idleTimeout: idleTimeout,
		wake:        make(chan struct{}, 1),
		queueTime: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "kctl_controller_event_queue_seconds", Help: "Time that events waited in the queue; cleared after an idle period.", Buckets: buckets,
		}, nil),
		stateTime: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "kctl_controller_event_seconds", Help: "Time that events took, by controller state.", Buckets: buckets,
		}, []string{"state"}),
	}
	m.queueTime.WithLabelValues()
	return m
}

// Put adds an event to the queue. Once Run has returned, it preempts the event instead.
func (m *EventManager) Put(e Event) { m.put(e, false) }

// ClearAndPut preempts every waiting event, and adds e. It does not interrupt the running one.
func (m *EventManager) ClearAndPut(e Event) { m.put(e, true) }

func (m *EventManager) put(e Event, clearFirst bool) {
	e.queued = time.Now()
	var dropped []Event
	m.mu.Lock()
	if clearFirst {
		dropped, m.queue = m.queue, nil
	}
	if m.stopped {
		dropped = append(dropped, e)
	} else {
		m.queue = append(m.queue, e)
	}
	m.mu.Unlock()

	preempt(dropped)
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// preempt runs outside the lock, so that no callback can hold up the event goroutine.
func preempt(events []Event) {
	for _, e := range events {
		e.Preempt()
	}
}

// State returns the state of the running event, or Idle.
func (m *EventManager) State() State { return State(m.state.Load()) }

// Size returns the number of waiting events.
func (m *EventManager) Size() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.queue)
}

// Run processes events until ctx ends, and then preempts the rest.
func (m *EventManager) Run(ctx context.Context) {
	idle := time.NewTimer(m.idleTimeout)
	defer idle.Stop()
	for ctx.Err() == nil {
		if e, ok := m.take(); ok {
			m.process(e)
			idle.Reset(m.idleTimeout)
			continue
		}
		select {
		case <-m.wake:
		case <-ctx.Done():
		case <-idle.C:
			m.queueTime.Reset()
			m.queueTime.WithLabelValues()
		}
	}
	m.mu.Lock()
	rest := m.queue
	m.queue, m.stopped = nil, true
	m.mu.Unlock()
	preempt(rest)
}

func (m *EventManager) take() (Event, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.queue) == 0 {
		return Event{}, false
	}
	e := m.queue[0]
	m.queue[0], m.queue = Event{}, m.queue[1:]
	return e, true
}

func (m *EventManager) process(e Event) {
	m.state.Store(int32(e.State))
	defer m.state.Store(int32(Idle))
	began := time.Now()
	m.queueTime.WithLabelValues().Observe(began.Sub(e.queued).Seconds())
	e.Process()
	m.stateTime.WithLabelValues(e.State.String()).Observe(time.Since(began).Seconds())
}
