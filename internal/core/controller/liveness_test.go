package controller

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
)

// A watched cluster is five brokers with sessions, whose incarnations are their ids, and one standby.
type watched struct {
	*liveness
	t      *testing.T
	survey survey
	// verdicts has those since the last call of want, such as "-3" for the death of broker 3 and "+3" for its return.
	verdicts []string
}

func newWatched(t *testing.T) *watched {
	w := &watched{liveness: newLiveness(), t: t}
	for id := range int32(5) {
		b := metadata.Broker{ID: id + 1, Incarnation: uint64(id + 1)}
		w.survey.registered = append(w.survey.registered, b)
		w.sessionBegan(b.Member())
	}
	w.survey.standbys = []peerReport{{campaigning: true}}
	w.reaches("12345", "12345")
	w.review()
	w.want("+1 +2 +3 +4 +5")
	return w
}

func memberOf(digit rune) backend.Member {
	return backend.Member{ID: digit - '0', Incarnation: uint64(digit - '0')}
}

// reaches sets the brokers that the controller and the standby are in contact with, each as a digit.
func (w *watched) reaches(controller, standby string) {
	parse := func(digits string) reach {
		r := reach{}
		for _, digit := range digits {
			r[memberOf(digit).Incarnation] = true
		}
		return r
	}
	w.survey.reach = parse(controller)
	w.survey.standbys[0].reach = parse(standby)
}

func (w *watched) review() {
	for _, e := range w.changes(w.survey) {
		sign := "-"
		if e.Alive {
			sign = "+"
		}
		w.verdicts = append(w.verdicts, fmt.Sprint(sign, e.Member.ID))
		w.survey.registered[e.Member.ID-1].Fenced = !e.Alive
		w.recorded(e)
	}
}

func (w *watched) expire(digits string) {
	for _, digit := range digits {
		w.sessionEnded(memberOf(digit))
		w.review()
	}
}

func (w *watched) pass(timeouts int) {
	for range timeouts * checksPerTimeout {
		w.check(w.survey)
		w.review()
	}
}

func (w *watched) want(verdicts string) {
	w.t.Helper()
	if !slices.Equal(w.verdicts, strings.Fields(verdicts)) {
		w.t.Errorf("the verdicts are %v, want %q", w.verdicts, verdicts)
	}
	w.verdicts = nil
}

func (w *watched) wantHandover(want bool) {
	w.t.Helper()
	if got := w.shouldHandOver(); got != want {
		w.t.Errorf("it should hand over: %t, want %t", got, want)
	}
}

func TestDeadBrokersAreFencedAtOnceAndNeverMoveTheTitle(t *testing.T) {
	for _, c := range []struct{ dead, left, verdicts string }{
		{dead: "3", left: "1245", verdicts: "-3"},
		{dead: "14", left: "235", verdicts: "-1 -4"},
		{dead: "12345", left: "", verdicts: "-1 -2 -3 -4 -5"},
	} {
		w := newWatched(t)
		w.reaches(c.left, c.left)
		w.expire(c.dead)
		w.want(c.verdicts)
		w.pass(10)
		w.wantHandover(false)
	}
}

func TestControllerThatLosesMostBrokersHandsOverAndFencesNone(t *testing.T) {
	// On raft the sessions end with the link, and on etcd they do not.
	for _, expired := range []string{"", "123"} {
		w := newWatched(t)
		w.reaches("45", "12345")
		w.expire(expired)
		w.wantHandover(false)
		w.pass(1)
		w.wantHandover(true)
		w.pass(10)
		w.want("")
	}
}

func TestBriefLossesOfMostBrokersDoNotAddUp(t *testing.T) {
	w := newWatched(t)
	for range 10 {
		w.reaches("", "12345")
		for range checksUntilHandover - 1 {
			w.check(w.survey)
			w.wantHandover(false)
		}
		w.reaches("12345", "12345")
		w.check(w.survey)
	}
}

func TestNoHandoverToAStandbyThatHoldsBackOrIsNoBetter(t *testing.T) {
	w := newWatched(t)
	w.survey.standbys[0].campaigning = false
	w.reaches("", "12345")
	w.expire("12345")
	w.pass(10)
	w.wantHandover(false)
	w.want("")

	w = newWatched(t)
	w.reaches("12", "34")
	w.pass(10)
	w.wantHandover(false)
	w.want("")
}

func TestUnreachableBrokerIsFencedUntilItIsHeardAgain(t *testing.T) {
	w := newWatched(t)
	w.reaches("1235", "12345")
	w.pass(2)
	w.want("")
	w.pass(1)
	w.want("-4")
	w.wantHandover(false)

	// It stays fenced while the others fall silent too.
	w.reaches("", "")
	w.pass(10)
	w.want("")

	w.reaches("12345", "12345")
	w.pass(1)
	w.want("+4")
}

func TestOneUnreachableBrokerBesideDeadOnesDoesNotMoveTheTitle(t *testing.T) {
	w := newWatched(t)
	w.reaches("5", "45")
	w.expire("123")
	w.pass(10)
	w.want("-1 -2 -3 -4")
	w.wantHandover(false)
}

// etcd-io/etcd#15247
func TestRunningBrokersWhoseSessionsVanishGetATimeoutToRejoin(t *testing.T) {
	w := newWatched(t)
	w.expire("12345")
	w.pass(1)
	w.want("")

	for _, digit := range "1234" {
		if rejoined := w.sessionBegan(memberOf(digit)); !rejoined {
			t.Errorf("broker %c does not count as having rejoined", digit)
		}
	}
	w.pass(1)
	w.want("-5")
}

func TestHoldbackDoublesUpToALimitAndIsForgotten(t *testing.T) {
	now := time.Now()
	var h holdback
	var lengths []time.Duration
	for _, quiet := range []time.Duration{0, 1, 1, 1, 1, 61} {
		now = now.Add(h.length + quiet*time.Second)
		h = h.next(now, time.Second)
		lengths = append(lengths, h.length/time.Second)
	}
	if !slices.Equal(lengths, []time.Duration{5, 10, 20, 40, 40, 5}) {
		t.Errorf("the holdbacks last %d seconds", lengths)
	}
}
