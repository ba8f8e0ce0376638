package controller

import (
	"container/list"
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
// The queue needs no bound of its own, since each event has a caller that waits for it, or else withdraws it.
type EventManager struct {
	idleTimeout time.Duration
	wake        chan struct{}
	state       atomic.Int32

	// queueTime has no labels. It is a vector only because a plain histogram cannot be cleared.
	queueTime *prometheus.HistogramVec
	stateTime *prometheus.HistogramVec

	mu      sync.Mutex
	queue   list.List // of Event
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
// The function that it returns preempts the event, if that is still waiting.
func (m *EventManager) Put(e Event) (withdraw func()) {
	m.mu.Lock()
	place := m.enqueue(e)
	m.mu.Unlock()

	if place == nil {
		e.Preempt()
		return func() {}
	}
	m.wakeUp()
	return func() { m.withdraw(place) }
}

// ClearAndPut preempts every waiting event, and adds e. It does not interrupt the running one.
func (m *EventManager) ClearAndPut(e Event) {
	m.mu.Lock()
	dropped := m.takeAll()
	if m.enqueue(e) == nil {
		dropped = append(dropped, e)
	}
	m.mu.Unlock()

	preempt(dropped)
	m.wakeUp()
}

// enqueue returns the event's place in the queue, or nil if the manager has stopped. The caller holds m.mu.
func (m *EventManager) enqueue(e Event) *list.Element {
	if m.stopped {
		return nil
	}
	e.queued = time.Now()
	return m.queue.PushBack(e)
}

// takeAll empties the queue. The caller holds m.mu.
func (m *EventManager) takeAll() []Event {
	var all []Event
	for m.queue.Len() > 0 {
		all = append(all, m.queue.Remove(m.queue.Front()).(Event))
	}
	return all
}

func (m *EventManager) withdraw(place *list.Element) {
	m.mu.Lock()
	before := m.queue.Len()
	e := m.queue.Remove(place).(Event) // This does nothing to an element that has left the list.
	wasWaiting := m.queue.Len() < before
	m.mu.Unlock()

	if wasWaiting {
		e.Preempt()
	}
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
	return m.queue.Len()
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
	if m.queue.Len() == 0 {
		return Event{}, false
	}
	return m.queue.Remove(m.queue.Front()).(Event), true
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
	dropped := m.takeAll()
	m.stopped = true
	m.mu.Unlock()

	preempt(dropped)
}
