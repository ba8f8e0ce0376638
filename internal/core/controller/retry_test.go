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
type request func(direct, *api.Ticket) error

func setRetention(value string) request {
	return func(d direct, ticket *api.Ticket) error {
		change := &api.ConfigChange{Topic: &api.TopicRef{Name: "orders"}, Set: map[string]string{"retention.ms": value}}
		req := &api.ConfigureTopicsRequest{Topics: []*api.ConfigChange{change}, Ticket: ticket}
		return firstError(d.ConfigureTopics(d.t.Context(), req))
	}
}

// moveTo moves the first partition.
func moveTo(replicas ...int32) request {
	return reassign(&api.Move{Topic: "orders", Replicas: replicas})
}

func cancelMove() request { return reassign(&api.Move{Topic: "orders", Cancel: true}) }

func reassign(move *api.Move) request {
	return func(d direct, ticket *api.Ticket) error {
		return firstError(d.Reassign(d.t.Context(), &api.ReassignRequest{Moves: []*api.Move{move}, Ticket: ticket}))
	}
}

func growTo(total int32) request {
	return func(d direct, ticket *api.Ticket) error {
		growths := []*api.Growth{{Topic: &api.TopicRef{Name: "orders"}, Partitions: total}}
		return firstError(d.GrowTopics(d.t.Context(), &api.GrowTopicsRequest{Topics: growths, Ticket: ticket}))
	}
}

func electPreferred(d direct, ticket *api.Ticket) error {
	_, err := d.Elect(d.t.Context(), &api.ElectRequest{All: true, Ticket: ticket})
	return err
}

func unregisterThird(d direct, ticket *api.Ticket) error {
	return firstError(d.Unregister(d.t.Context(), &api.UnregisterRequest{Broker: 3, Ticket: ticket}))
}

func registerThird(d direct, _ *api.Ticket) error {
	_, err := d.Register(d.t.Context(), &api.RegisterRequest{ClusterId: clusterID, Broker: 3, Incarnation: 3})
	return err
}

func createOrders(d direct, ticket *api.Ticket) error {
	req := newTopic("orders")
	req.Ticket = ticket
	return firstError(d.CreateTopics(d.t.Context(), req))
}

func deleteOrders(d direct, _ *api.Ticket) error {
	var id metadata.TopicID
	d.state.Read(func(img *metadata.Image, _ backend.Position) { id = img.Topic("orders").ID })
	return firstError(d.DeleteTopics(d.t.Context(), &api.DeleteTopicsRequest{Ids: [][]byte{id[:]}}))
}

// do makes each change at the first attempt.
func (d direct) do(requests ...request) {
	d.t.Helper()
	for _, send := range requests {
		check(d.t, send(d, d.NewTicket()))
	}
}

// shown describes all that clients can see.
func (d direct) shown() string {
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

// interrupt fails an attempt, and returns the next controller and the ticket for a retry.
func (d direct) interrupt(send request, fault memstore.Fault) (direct, *api.Ticket) {
	d.t.Helper()
	ticket := d.NewTicket()
	d.store.FailNext(fault)
	if err := send(d, ticket); !errors.Is(err, backend.ErrUnknownOutcome) {
		d.t.Fatalf("the first attempt ended with %v", err)
	}
	ticket.Retry = true
	return takeOver(d.t, d.store), ticket
}

// cutAfter lets only the first groups of a commit land. It needs the mode Keys, which cuts between any two groups.
func cutAfter(groups int) memstore.Fault {
	return memstore.Fault{Outcome: memstore.Partial, Whole: groups}
}

// In each case the first attempt at a change has its effect, but its client is not told.
// Other changes follow, and only then does the retry arrive.
func TestRetryLeavesALaterChangeAlone(t *testing.T) {
	cases := map[string]overtakenChange{
		"Config": {change: setRetention("1"), groups: 1, later: []request{setRetention("2")}},
		"ConfigPutBack": {
			before: []request{setRetention("2")},
			change: setRetention("1"),
			groups: 1,
			later:  []request{setRetention("2")},
		},
		"Move": {change: moveTo(3, 2, 1), groups: 1, later: []request{moveTo(2, 1, 3)}},
		"Cancellation": {
			before: []request{moveTo(1), moveTo(2)},
			change: cancelMove(),
			groups: 1,
			later:  []request{moveTo(3)},
		},
		"Election": {
			before: []request{moveTo(2, 1, 3)},
			change: electPreferred,
			groups: 1,
			later:  []request{moveTo(3, 2, 1)},
			// The record of a change's success does not hold the results of an election.
			errAfterLostReply: rules.ErrAttempted,
		},
		"Unregistering": {change: unregisterThird, groups: 3, later: []request{registerThird}},
		"GrowthByName":  {change: growTo(4), groups: 3, later: []request{deleteOrders, createOrders}},
		"GrowthPassed":  {change: growTo(4), groups: 3, later: []request{growTo(5)}},
	}
	for name, c := range cases {
		t.Run(name+"/ReplyLost", func(t *testing.T) {
			c.retry(t, memstore.Fault{Outcome: memstore.ReplyLost}, c.errAfterLostReply)
		})
		// The record of its beginning lands, and so does the change, but the record of its success does not.
		t.Run(name+"/CutShort", func(t *testing.T) {
			c.retry(t, cutAfter(1+c.groups), rules.ErrAttempted)
		})
	}
}

type overtakenChange struct {
	before            []request
	change            request
	groups            int // is how many groups the change's own records take
	later             []request
	errAfterLostReply error
}

func (c overtakenChange) retry(t *testing.T, fault memstore.Fault, wantErr error) {
	old := newDirect(t, memstore.Keys)
	old.do(c.before...)
	before := old.shown()

	d, ticket := old.interrupt(c.change, fault)
	if d.shown() == before {
		t.Fatal("the first attempt had no effect")
	}
	d.do(c.later...)
	want := d.shown()

	if err := c.change(d, ticket); !errors.Is(err, wantErr) {
		t.Errorf("the retry ended with %v, want %v", err, wantErr)
	}
	if got := d.shown(); got != want {
		t.Errorf("the retry changed\n%sto\n%s", want, got)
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
				old := newDirect(t, memstore.Keys)
				before := old.shown()
				d, ticket := old.interrupt(c.change, cutAfter(groups))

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
			d := newDirect(t, memstore.Log)
			d.do(c.before...)
			first := d.NewTicket()
			retry := &api.Ticket{Id: first.Id, LastTombstone: first.LastTombstone, Retry: true}

			_ = c.change(d, retry)
			d.do(c.later)
			want := d.shown()

			_ = c.change(d, first)
			if got := d.shown(); got != want {
				t.Errorf("the late attempt changed\n%sto\n%s", want, got)
			}
		})
	}
}

// replaceEveryTombstone makes changes, of two tombstones each, until none of the present tombstones is left.
func (d direct) replaceEveryTombstone() {
	for i := range metadata.MaxTombstones / 2 {
		d.do(setRetention(fmt.Sprint(2 + i)))
	}
}

func TestRetryIsRefusedOnceItsRecordsAreForgotten(t *testing.T) {
	d, ticket := newDirect(t, memstore.Log).interrupt(setRetention("1"), memstore.Fault{Outcome: memstore.ReplyLost})
	d.replaceEveryTombstone()

	want := d.shown()
	if err := setRetention("1")(d, ticket); !errors.Is(err, rules.ErrTicketExpired) || d.shown() != want {
		t.Errorf("the retry ended with %v, and left\n%s", err, d.shown())
	}
}

func TestRetriedDeletionSucceedsAfterItsTombstoneIsReplaced(t *testing.T) {
	d := newDirect(t, memstore.Log)
	gone := newTopic("gone")
	must(d.CreateTopics(t.Context(), gone))(t)
	deletion := &api.DeleteTopicsRequest{Ids: [][]byte{gone.Topics[0].Id}}
	must(d.DeleteTopics(t.Context(), deletion))(t)
	d.replaceEveryTombstone()

	deletion.Retry = true
	check(t, firstError(d.DeleteTopics(t.Context(), deletion)))
}

func TestFirstAttemptThatChangesNothingWritesNothing(t *testing.T) {
	d := newDirect(t, memstore.Log)
	at := d.state.Position()
	d.do(electPreferred)
	if err := setRetention("soon")(d, d.NewTicket()); err == nil || d.state.Position() != at {
		t.Errorf("got %v, and the position went from %v to %v", err, at, d.state.Position())
	}
}
