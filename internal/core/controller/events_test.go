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
			samples[name] = sample{m.Gauge.GetValue() + m.Counter.GetValue() + m.Histogram.GetSampleSum(), m.Histogram.GetSampleCount()}
		}
	}
	return samples
}

// A queue is a running manager, and a record of what became of its events.
type queue struct {
	*controller.EventManager
	stop  func()
	mu    sync.Mutex
	fates []string
}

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

// event takes so long, on the bubble's clock.
func (q *queue) event(name string, state controller.State, takes time.Duration) controller.Event {
	note := func(fate string) {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.fates = append(q.fates, fate)
	}
	return controller.Event{State: state, Process: func() { time.Sleep(takes); note(name) }, Preempt: func() { note("-" + name) }}
}

func (q *queue) check(t *testing.T, after time.Duration, want ...string) {
	t.Helper()
	time.Sleep(after)
	synctest.Wait()
	q.mu.Lock()
	defer q.mu.Unlock()
	if !slices.Equal(q.fates, want) {
		t.Errorf("got %v, want %v", q.fates, want)
	}
}

func TestEventsRunOneAtATimeInOrderAndShowTheirState(t *testing.T) {
	withQueue(t, func(t *testing.T, q *queue) {
		expect := func(state controller.State, size int) {
			t.Helper()
			m := measure(t, q.Collectors())
			if q.State() != state || q.Size() != size || m["state"].value != float64(state) || m["event_queue_size"].value != float64(size) {
				t.Errorf("got %v with %d waiting, and %v; want %v with %d", q.State(), q.Size(), m, state, size)
			}
		}
		expect(controller.Idle, 0)
		q.Put(q.event("slow", controller.TopicChange, 3*time.Second))
		q.Put(q.event("quick", controller.IsrChange, time.Second))
		q.Put(q.event("last", controller.TopicChange, 2*time.Second))
		q.check(t, 2*time.Second)
		expect(controller.TopicChange, 2)
		q.check(t, time.Second, "slow")
		expect(controller.IsrChange, 1)
		q.check(t, 3*time.Second, "slow", "quick", "last")
		expect(controller.Idle, 0)

		m := measure(t, q.Collectors())
		if m["event_seconds/TopicChange"] != (sample{5, 2}) || m["event_seconds/IsrChange"] != (sample{1, 1}) || m["event_queue_seconds"] != (sample{0 + 3 + 4, 3}) {
			t.Errorf("the timers are %v", m)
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
		q.check(t, time.Minute, "-a", "-b", "running", "urgent", "later")
	})
}

func TestStoppedManagerAnswersWaitingAndLaterEvents(t *testing.T) {
	withQueue(t, func(t *testing.T, q *queue) {
		q.Put(q.event("running", controller.TopicChange, time.Second))
		q.Put(q.event("waiting", controller.TopicChange, 0))
		synctest.Wait()
		q.stop()
		q.check(t, time.Second, "running", "-waiting")
		q.Put(q.event("late", controller.TopicChange, 0))
		q.check(t, 0, "running", "-waiting", "-late")
	})
}

func TestTimeInQueueIsClearedOnlyAfterAWholeIdlePeriod(t *testing.T) {
	withQueue(t, func(t *testing.T, q *queue) {
		expect := func(after time.Duration, waits, timed uint64) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			if m := measure(t, q.Collectors()); m["event_queue_seconds"].count != waits || m["event_seconds/TopicChange"].count != timed {
				t.Errorf("got %v, want %d waits and %d timed", m, waits, timed)
			}
		}
		// The period is no deadline: an event that waits longer still runs.
		q.Put(q.event("long", controller.TopicChange, 2*idlePeriod))
		q.Put(q.event("patient", controller.TopicChange, 0))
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
		q.Put(controller.Event{Preempt: func() { q.Put(q.event("put by the preempted", controller.TopicChange, 0)) }})
		synctest.Wait()
		q.ClearAndPut(q.event("urgent", controller.ControllerChange, 0))
		q.check(t, time.Second, "running", "urgent", "put by the preempted")
	})
}

func TestEventIsProcessedOrPreemptedNeverBoth(t *testing.T) {
	var fates [4][500]atomic.Int32
	withQueue(t, func(_ *testing.T, q *queue) {
		var wg sync.WaitGroup
		for caller := range fates {
			wg.Go(func() {
				for i := range fates[caller] {
					count := func() { fates[caller][i].Add(1) }
					if e := (controller.Event{Process: count, Preempt: count}); i%10 == 0 {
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
	for caller := range fates {
		for i := range fates[caller] {
			if n := fates[caller][i].Load(); n != 1 {
				t.Fatalf("event %d of caller %d was answered %d times", i, caller, n)
			}
		}
	}
}
