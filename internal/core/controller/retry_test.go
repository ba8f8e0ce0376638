package controller_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/testing/memstore"
)

// A request is one attempt at a change. Its error is the call's, or else the first refusal.
type request func(desk, *api.Ticket) error

func outcome(results *api.Results, err error) error { return errors.Join(err, results.Err()) }

func retention(value string) *api.ConfigureTopicsRequest {
	change := &api.ConfigChange{Topic: &api.TopicRef{Name: "orders"}, Set: map[string]string{"retention.ms": value}}
	return &api.ConfigureTopicsRequest{Topics: []*api.ConfigChange{change}}
}

func setRetention(value string) request {
	return func(d desk, ticket *api.Ticket) error {
		req := retention(value)
		req.Ticket = ticket
		return outcome(d.ConfigureTopics(d.t.Context(), req))
	}
}

// moveTo moves the first partition, or with no replicas cancels its move.
func moveTo(replicas ...int32) request {
	return func(d desk, ticket *api.Ticket) error {
		moves := []*api.Move{{Topic: "orders", Replicas: replicas, Cancel: replicas == nil}}
		return outcome(d.Reassign(d.t.Context(), &api.ReassignRequest{Moves: moves, Ticket: ticket}))
	}
}

func growTo(total int32) request {
	return func(d desk, ticket *api.Ticket) error {
		growths := []*api.Growth{{Topic: &api.TopicRef{Name: "orders"}, Partitions: total}}
		return outcome(d.GrowTopics(d.t.Context(), &api.GrowTopicsRequest{Topics: growths, Ticket: ticket}))
	}
}

func electPreferred(d desk, ticket *api.Ticket) error {
	_, err := d.Elect(d.t.Context(), &api.ElectRequest{All: true, Ticket: ticket})
	return err
}

func unregisterThird(d desk, ticket *api.Ticket) error {
	return outcome(d.Unregister(d.t.Context(), &api.UnregisterRequest{Broker: 3, Ticket: ticket}))
}

func registerThird(d desk, _ *api.Ticket) error {
	_, err := d.Register(d.t.Context(), &api.RegisterRequest{ClusterId: clusterID, Broker: 3, Incarnation: 3})
	return err
}

func createOrders(d desk, ticket *api.Ticket) error {
	req := newTopic("orders")
	req.Ticket = ticket
	return outcome(d.CreateTopics(d.t.Context(), req))
}

func deleteOrders(d desk, _ *api.Ticket) error {
	var id metadata.TopicID
	d.state.Read(func(img *metadata.Image, _ backend.Position) { id = img.Topic("orders").ID })
	return outcome(d.DeleteTopics(d.t.Context(), &api.DeleteTopicsRequest{Ids: [][]byte{id[:]}}))
}

// do makes each change at the first attempt.
func (d desk) do(requests ...request) {
	d.t.Helper()
	for _, send := range requests {
		if err := send(d, d.NewTicket()); err != nil {
			d.t.Fatal(err)
		}
	}
}

// shown describes all that clients can see.
func (d desk) shown() string {
	var text strings.Builder
	d.state.Read(func(img *metadata.Image, _ backend.Position) {
		fmt.Fprintln(&text, img.Brokers())
		for _, t := range img.TopicsByName() {
			fmt.Fprintln(&text, t.Name, t.Configs)
			for _, p := range t.Partitions() {
				fmt.Fprintln(&text, *p)
			}
		}
	})
	return text.String()
}

// keyedDesk is on a store with a key for each record, where a commit can be cut between any two groups.
func keyedDesk(t *testing.T) desk { return newDeskOn(t, memstore.Keys) }

// interrupt fails an attempt, and returns the next controller and the ticket for a retry.
func (d desk) interrupt(send request, fault memstore.Fault) (desk, *api.Ticket) {
	d.t.Helper()
	ticket := d.NewTicket()
	d.store.FailNext(fault)
	if err := send(d, ticket); !errors.Is(err, backend.ErrUnknownOutcome) {
		d.t.Fatalf("the first attempt ended with %v", err)
	}
	ticket.Retry = true
	return takeOver(d.t, d.store), ticket
}

func cutAfter(groups int) memstore.Fault {
	return memstore.Fault{Outcome: memstore.Partial, Whole: groups}
}

func TestRetryLeavesALaterChangeAlone(t *testing.T) {
	for name, c := range map[string]struct {
		before []request
		change request
		groups int // that the change's own records take
		later  []request
	}{
		"Config": {change: setRetention("1"), groups: 1, later: []request{setRetention("2")}},
		"ConfigPutBack": {
			before: []request{setRetention("2")},
			change: setRetention("1"),
			groups: 1,
			later:  []request{setRetention("2")},
		},
		"Move":         {change: moveTo(3, 2, 1), groups: 1, later: []request{moveTo(2, 1, 3)}},
		"Cancellation": {before: []request{moveTo(1), moveTo(2)}, change: moveTo(), groups: 1, later: []request{moveTo(3)}},
		"Election": {
			before: []request{moveTo(2, 1, 3)},
			change: electPreferred,
			groups: 1,
			later:  []request{moveTo(3, 2, 1)},
		},
		"Unregistering": {change: unregisterThird, groups: 3, later: []request{registerThird}},
		"GrowthByName":  {change: growTo(4), groups: 3, later: []request{deleteOrders, createOrders}},
		"GrowthPassed":  {change: growTo(4), groups: 3, later: []request{growTo(5)}},
	} {
		faults := []memstore.Fault{{Outcome: memstore.ReplyLost}, cutAfter(1 + c.groups)}
		for _, fault := range faults {
			t.Run(fmt.Sprint(name, fault), func(t *testing.T) {
				d := keyedDesk(t)
				d.do(c.before...)
				before := d.shown()
				d, ticket := d.interrupt(c.change, fault)
				if d.shown() == before {
					t.Fatal("the first attempt had no effect")
				}
				d.do(c.later...)
				want := d.shown()

				err := c.change(d, ticket)
				if got := d.shown(); got != want {
					t.Errorf("the retry changed\n%sto\n%s", want, got)
				}
				// Only a record of its success tells the answer, and none holds an election's.
				wantErr := rules.ErrAttempted
				if fault.Outcome == memstore.ReplyLost && name != "Election" {
					wantErr = nil
				}
				if !errors.Is(err, wantErr) {
					t.Errorf("the retry ended with %v, want %v", err, wantErr)
				}
			})
		}
	}
}

func TestRetryFinishesAChangeThatNothingHasFollowed(t *testing.T) {
	for name, c := range map[string]struct {
		change request
		cuts   []int
	}{
		"Config":        {change: setRetention("1"), cuts: []int{0, 1, 2}},
		"Move":          {change: moveTo(3, 2, 1), cuts: []int{0, 1, 2}},
		"Growth":        {change: growTo(4), cuts: []int{0, 1, 2, 3, 4}},
		"Unregistering": {change: unregisterThird, cuts: []int{0, 2, 3, 4}},
	} {
		for _, groups := range c.cuts {
			t.Run(fmt.Sprint(name, groups), func(t *testing.T) {
				d := keyedDesk(t)
				before := d.shown()
				d, ticket := d.interrupt(c.change, cutAfter(groups))
				if err := c.change(d, ticket); err != nil || d.shown() == before {
					t.Errorf("the retry ended with %v, and left\n%s", err, d.shown())
				}
			})
		}
	}
}

func TestAttemptThatArrivesAfterItsRetryDoesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		before []request
		change request
		later  request
	}{
		"RetryWrote":          {change: setRetention("1"), later: setRetention("2")},
		"RetryChangedNothing": {before: []request{setRetention("1")}, change: setRetention("1"), later: setRetention("2")},
		"RetryWasRefused":     {change: createOrders, later: deleteOrders},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			d.do(c.before...)
			first := d.NewTicket()
			_ = c.change(d, &api.Ticket{Id: first.Id, LastTombstone: first.LastTombstone, Retry: true})
			d.do(c.later)
			want := d.shown()
			_ = c.change(d, first)
			if got := d.shown(); got != want {
				t.Errorf("the late attempt changed\n%sto\n%s", want, got)
			}
		})
	}
}

func TestRetryIsRefusedOnceItsRecordsAreForgotten(t *testing.T) {
	d, ticket := newDesk(t).interrupt(setRetention("1"), memstore.Fault{Outcome: memstore.ReplyLost})
	for i := range metadata.MaxTombstones / 2 {
		d.do(setRetention(fmt.Sprint(2 + i)))
	}
	want := d.shown()
	if err := setRetention("1")(d, ticket); !errors.Is(err, rules.ErrTicketExpired) || d.shown() != want {
		t.Errorf("the retry ended with %v, and left\n%s", err, d.shown())
	}
}

func TestRetriedDeletionSucceedsAfterItsTombstoneIsReplaced(t *testing.T) {
	d := newDesk(t)
	gone := newTopic("gone")
	must(d.CreateTopics(t.Context(), gone))(t)
	deletion := &api.DeleteTopicsRequest{Ids: [][]byte{gone.Topics[0].Id}}
	must(d.DeleteTopics(t.Context(), deletion))(t)
	for i := range metadata.MaxTombstones / 2 {
		d.do(setRetention(fmt.Sprint(i)))
	}
	deletion.Retry = true
	if err := outcome(d.DeleteTopics(t.Context(), deletion)); err != nil {
		t.Error(err)
	}
}

func TestFirstAttemptThatChangesNothingWritesNothing(t *testing.T) {
	d := newDesk(t)
	at := d.state.Position()
	d.do(electPreferred)
	if err := setRetention("soon")(d, d.NewTicket()); err == nil || d.state.Position() != at {
		t.Errorf("got %v, and the position went from %v to %v", err, at, d.state.Position())
	}
}

// Without its ticket the retry would be told that there is no move to cancel.
func TestClientLearnsThatItsLostAttemptSucceeded(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		move := func(m *api.Move) {
			t.Helper()
			if err := outcome(c.client.Reassign(c.ctx, &api.ReassignRequest{Moves: []*api.Move{m}})); err != nil {
				t.Fatal(err)
			}
		}
		stopped := c.startBroker(4)
		c.await("broker 4 is active", func() bool { return c.stored().Active(4) })
		if err := stopped.stop(); err != nil {
			t.Fatal(err)
		}
		move(&api.Move{Topic: "orders", Replicas: []int32{1, 2, 4}})
		epoch := c.epoch()
		c.store.FailNext(memstore.Fault{Outcome: memstore.ReplyLost})
		move(&api.Move{Topic: "orders", Cancel: true})
		if moving := c.stored().Tally().Reassigning; moving != 0 || c.epoch() == epoch {
			t.Errorf("%d partitions are moving in epoch %d", moving, c.epoch())
		}
		c.awaitViews()
	})
}
