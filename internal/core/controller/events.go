package controller

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// An Event is either processed or preempted, never both.
type Event struct {
	State   State
	Process func()
	// Preempt answers whoever waits for an event that is dropped. It must not block.
	Preempt func()

	queued time.Time
}

// An EventManager runs events one at a time, in the order in which they were put.
// The queue needs no bound of its own, since each event has a caller that waits for it.
type EventManager struct {
	idleTimeout time.Duration
	wake        chan struct{}
	state       atomic.Int32

	// queueTime has no labels. It is a vector only because a plain histogram cannot be cleared.
	queueTime *prometheus.HistogramVec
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
			Name:    "kctl_controller_event_queue_seconds",
			Help:    "Time that events waited in the queue; cleared after an idle period.",
			Buckets: buckets,
		}, nil),
		stateTime: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "kctl_controller_event_seconds",
			Help:    "Time that events took, by controller state.",
			Buckets: buckets,
		}, []string{"state"}),
	}
	m.clearQueueTime()
	return m
}

// clearQueueTime leaves an empty histogram, which is still exported.
func (m *EventManager) clearQueueTime() {
	m.queueTime.Reset()
	m.queueTime.WithLabelValues()
}

// Put adds an event to the queue. Once Run has returned, it preempts the event instead.
func (m *EventManager) Put(e Event) {
	m.mu.Lock()
	dropped := m.enqueue(e)
	m.mu.Unlock()

	preempt(dropped)
	m.wakeUp()
}

// ClearAndPut preempts every waiting event, and adds e. It does not interrupt the running one.
func (m *EventManager) ClearAndPut(e Event) {
	m.mu.Lock()
	dropped := m.queue
	m.queue = nil
	dropped = append(dropped, m.enqueue(e)...)
	m.mu.Unlock()

	preempt(dropped)
	m.wakeUp()
}

// enqueue adds e to the queue, or returns it as dropped if the manager has stopped. The caller holds m.mu.
func (m *EventManager) enqueue(e Event) (dropped []Event) {
	if m.stopped {
		return []Event{e}
	}
	e.queued = time.Now()
	m.queue = append(m.queue, e)
	return nil
}

func (m *EventManager) wakeUp() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// preempt must be called without the lock, so that no callback can hold up the event goroutine.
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

// Run processes events until ctx ends, and then preempts the rest. Its goroutine is the event goroutine.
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
			m.clearQueueTime()
		}
	}
	m.stop()
}

func (m *EventManager) take() (Event, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.queue) == 0 {
		return Event{}, false
	}

	e := m.queue[0]
	m.queue[0] = Event{} // The array must not keep the event's request alive.
	m.queue = m.queue[1:]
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

// stop preempts the waiting events, and has all later ones preempted too.
func (m *EventManager) stop() {
	m.mu.Lock()
	dropped := m.queue
	m.queue = nil
	m.stopped = true
	m.mu.Unlock()

	preempt(dropped)
}
