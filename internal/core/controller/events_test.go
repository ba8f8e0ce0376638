package controller_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kctl/kctl/internal/core/controller"
)

const idlePeriod = 300 * time.Second

// A sample is a gauge's or a counter's value, or a histogram's sum and count.
type sample struct {
	value float64
	count uint64
}

// measure returns samples by name, without the common prefix and with any label's value after a slash.
func measure(t *testing.T, collectors []prometheus.Collector) map[string]sample {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}

	samples := map[string]sample{}
	for _, family := range families {
		for _, m := range family.Metric {
			name := strings.TrimPrefix(family.GetName(), "kctl_controller_")
			for _, label := range m.Label {
				name += "/" + label.GetValue()
			}
			// A metric is of only one kind, and the getters of the others return 0.
			samples[name] = sample{
				value: m.Gauge.GetValue() + m.Counter.GetValue() + m.Histogram.GetSampleSum(),
				count: m.Histogram.GetSampleCount(),
			}
		}
	}
	return samples
}

// A queue is a running manager, and a record of what became of its events.
type queue struct {
	*controller.EventManager
	stop func()

	mu sync.Mutex
	// outcomes has the name of each event that has ended, after a "-" if it was preempted.
	outcomes []string
}

// withQueue runs a test on a virtual clock.
func withQueue(t *testing.T, test func(*testing.T, *queue)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		q := &queue{EventManager: controller.NewEventManager(idlePeriod), stop: cancel}
		var wg sync.WaitGroup
		wg.Go(func() { q.Run(ctx) })
		defer wg.Wait()
		defer cancel()
		test(t, q)
	})
}

func (q *queue) note(outcome string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.outcomes = append(q.outcomes, outcome)
}

// event returns an event whose processing takes some time.
func (q *queue) event(name string, state controller.State, takes time.Duration) controller.Event {
	return controller.Event{
		State: state,
		Process: func() {
			time.Sleep(takes)
			q.note(name)
		},
		Preempt: func() { q.note("-" + name) },
	}
}

// expectAfter lets time pass, and then checks the outcomes so far.
func (q *queue) expectAfter(t *testing.T, d time.Duration, want ...string) {
	t.Helper()
	time.Sleep(d)
	synctest.Wait()
	q.mu.Lock()
	defer q.mu.Unlock()
	if !slices.Equal(q.outcomes, want) {
		t.Errorf("got %v, want %v", q.outcomes, want)
	}
}

func TestEventsRunOneAtATimeInOrderAndShowTheirState(t *testing.T) {
	withQueue(t, func(t *testing.T, q *queue) {
		expect := func(state controller.State, size int) {
			t.Helper()
			if q.State() != state || q.Size() != size {
				t.Errorf("got %v with %d waiting, want %v with %d", q.State(), q.Size(), state, size)
			}
			m := measure(t, q.Collectors())
			if m["state"].value != float64(state) || m["event_queue_size"].value != float64(size) {
				t.Errorf("the gauges are %v, want %v with %d waiting", m, state, size)
			}
		}

		expect(controller.Idle, 0)
		q.Put(q.event("slow", controller.TopicChange, 3*time.Second))
		q.Put(q.event("quick", controller.IsrChange, time.Second))
		q.Put(q.event("last", controller.TopicChange, 2*time.Second))
		q.expectAfter(t, 2*time.Second)
		expect(controller.TopicChange, 2)
		q.expectAfter(t, time.Second, "slow")
		expect(controller.IsrChange, 1)
		q.expectAfter(t, 3*time.Second, "slow", "quick", "last")
		expect(controller.Idle, 0)

		m := measure(t, q.Collectors())
		for name, want := range map[string]sample{
			"event_seconds/TopicChange": {value: 3 + 2, count: 2},
			"event_seconds/IsrChange":   {value: 1, count: 1},
			"event_queue_seconds":       {value: 0 + 3 + 4, count: 3},
		} {
			if m[name] != want {
				t.Errorf("%s is %+v, want %+v", name, m[name], want)
			}
		}
	})
}

func TestClearAndPutAnswersEveryDroppedEventAndSparesTheRunningOne(t *testing.T) {
	withQueue(t, func(t *testing.T, q *queue) {
		for _, name := range []string{"running", "a", "b"} {
			q.Put(q.event(name, controller.TopicChange, time.Second))
		}
		synctest.Wait()
		q.ClearAndPut(q.event("urgent", controller.ControllerChange, 0))
		q.Put(q.event("later", controller.TopicChange, 0))
		q.expectAfter(t, time.Minute, "-a", "-b", "running", "urgent", "later")
	})
}

func TestStoppedManagerAnswersWaitingAndLaterEvents(t *testing.T) {
	withQueue(t, func(t *testing.T, q *queue) {
		q.Put(q.event("running", controller.TopicChange, time.Second))
		q.Put(q.event("waiting", controller.TopicChange, 0))
		synctest.Wait()
		q.stop()
		q.expectAfter(t, time.Second, "running", "-waiting")
		q.Put(q.event("late", controller.TopicChange, 0))
		q.expectAfter(t, 0, "running", "-waiting", "-late")
	})
}

func TestTimeInQueueIsClearedOnlyAfterAWholeIdlePeriod(t *testing.T) {
	withQueue(t, func(t *testing.T, q *queue) {
		expect := func(after time.Duration, waits, timed uint64) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			m := measure(t, q.Collectors())
			if m["event_queue_seconds"].count != waits || m["event_seconds/TopicChange"].count != timed {
				t.Errorf("got %v, want %d waits and %d timed", m, waits, timed)
			}
		}

		// The period is no deadline: an event that waits longer still runs.
		q.Put(q.event("long", controller.TopicChange, 2*idlePeriod))
		q.Put(q.event("waiting", controller.TopicChange, 0))
		expect(3*idlePeriod-time.Second, 2, 2)
		expect(time.Second, 0, 2)

		q.Put(q.event("again", controller.TopicChange, 0))
		expect(idlePeriod-time.Second, 1, 3)
		expect(time.Second, 0, 3)
	})
}

// KAFKA-6879
func TestPreemptionHoldsNoLockThatTheQueueNeeds(t *testing.T) {
	withQueue(t, func(t *testing.T, q *queue) {
		q.Put(q.event("running", controller.TopicChange, time.Second))
		putAnother := func() { q.Put(q.event("put by the preempted", controller.TopicChange, 0)) }
		q.Put(controller.Event{Preempt: putAnother})
		synctest.Wait()
		q.ClearAndPut(q.event("urgent", controller.ControllerChange, 0))
		q.expectAfter(t, time.Second, "running", "urgent", "put by the preempted")
	})
}

func TestEventIsProcessedOrPreemptedNeverBoth(t *testing.T) {
	// Four callers put 500 events each. Some clear the queue, and one stops it on the way.
	var answers [4][500]atomic.Int32
	withQueue(t, func(_ *testing.T, q *queue) {
		var wg sync.WaitGroup
		for caller := range answers {
			wg.Go(func() {
				for i := range answers[caller] {
					count := func() { answers[caller][i].Add(1) }
					e := controller.Event{Process: count, Preempt: count}
					if i%10 == 0 {
						q.ClearAndPut(e)
					} else {
						q.Put(e)
					}
					if caller == 0 && i == 400 {
						q.stop()
					}
				}
			})
		}
		wg.Wait()
	})

	for caller := range answers {
		for i := range answers[caller] {
			if n := answers[caller][i].Load(); n != 1 {
				t.Fatalf("event %d of caller %d was answered %d times", i, caller, n)
			}
		}
	}
}
