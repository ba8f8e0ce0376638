package check

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/trace"
)

// searchLimit bounds the search for a linearization of one name's operations.
const searchLimit = 20 * time.Second

// evidence is all that a verdict follows from.
type evidence struct {
	history history
	epochs  highWater
	events  []trace.Event
	blows   []record.Injection
	clocks  host.ClockError
	stored  *metadata.Image // at the end, if it could be read

	// exit says how a process ended that should not have, and unsound what was wrong with the cluster at rest.
	exit, unsound error
	timeout       *Timeout

	timed  []porcupine.Operation
	search search
}

// examine runs the checkers.
func (e *evidence) examine(ctx context.Context, r *Result) {
	r.Operations, r.Elections = count(e.history.ops), len(trace.Only(trace.Elected, e.events))
	for _, b := range e.blows {
		if b.Action.Fault() {
			r.Faults++
		}
	}
	r.judge(StaysUp, e.exit)
	r.judge(Converges, e.unsound)
	r.timeOut(e.timeout)
	r.judge(OneController, checkOneController(e.events))
	r.judge(EpochsRise, errors.Join(checkElections(e.events), e.epochs.err()))
	r.judge(Fenced, harness.CheckFenced(e.events, e.blows, e.clocks.Hosts))
	if e.stored != nil {
		r.judge(Durable, checkDurable(e.history.ops, func(name string) topic { return topicIn(e.stored, name) }))
		e.readStored()
	}

	e.timed = intervals(e.history.ops)
	e.search = linearize(ctx, e.timed, searchLimit)
	r.judge(Linearizable, e.search.violation())
	r.doubt(e.search.doubt())
	r.doubt(e.checkTrace())
	r.doubt(harness.FencingTested(e.events, e.blows))
}

// checkTrace refuses a trace that lacks a term in which a client was answered.
func (e *evidence) checkTrace() error {
	elections := trace.Only(trace.Elected, e.events)
	for _, seen := range e.epochs.marks[controllerEpoch] {
		if !slices.ContainsFunc(elections, func(won trace.Event) bool { return won.Epoch == seen.epoch }) {
			return fmt.Errorf("the trace lacks the election of epoch %d, so the rules that rest on it are untested", seen.epoch)
		}
	}
	return nil
}

// readStored ends the history of each name with a read of what the store holds.
func (e *evidence) readStored() {
	names := map[string]bool{}
	for _, op := range e.history.ops {
		names[op.Name] = true
	}
	for t := range e.stored.Topics() {
		names[t.Name] = true
	}
	now := clock.Now()
	for name := range names {
		e.history.add(operation{Verb: read, Name: name, Topic: topicIn(e.stored, name), Call: now, Return: now + 1, Outcome: succeeded})
	}
}

// checkLog finds a crash that a fault has hidden, such as a panic just before SIGKILL.
func checkLog(log *host.Tail) (crash error) {
	_ = log.Read(func(line string) { // a log that cannot be read shows none
		for _, sign := range []string{"panic: ", "fatal error: ", "WARNING: DATA RACE"} {
			if crash == nil && strings.HasPrefix(line, sign) {
				crash = fmt.Errorf("%s has %q", filepath.Base(log.Path), line)
			}
		}
	})
	return crash
}
