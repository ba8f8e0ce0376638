package check

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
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
	history    history
	epochs     highWater
	events     []trace.Event
	injections []record.Injection
	clocks     host.ClockError
	// stored is what the store held at the end, or nil if it could not be read.
	stored *metadata.Image

	// exit says how a process ended that should not have.
	exit error
	// unsound says what was wrong with the cluster once it was at rest.
	unsound error
	timeout *Timeout
	// progressShown counts the episodes in which the cluster was seen to work while their faults were in force.
	progressShown int

	// intervals and search are kept by examine, so that the history can be drawn.
	intervals []porcupine.Operation
	search    search
}

// examine runs the checkers, and puts their findings into a result.
func (e *evidence) examine(ctx context.Context, r *Result) {
	r.Operations = count(e.history.ops)
	r.ProgressShown = e.progressShown
	r.Elections = len(trace.Only(trace.Elected, e.events))
	for _, injection := range e.injections {
		if injection.Action.Fault() {
			r.Faults++
		}
	}

	r.judge(StaysUp, e.exit)
	r.judge(Converges, e.unsound)
	r.timeOut(e.timeout)
	r.judge(OneController, checkOneController(e.events))
	r.judge(EpochsRise, errors.Join(checkElections(e.events), e.epochs.err()))
	r.judge(Fenced, harness.CheckFenced(e.events, e.injections, e.clocks.Hosts))
	if e.stored != nil {
		storedTopic := func(name string) topic { return topicIn(e.stored, name) }
		r.judge(Durable, checkDurable(e.history.ops, storedTopic))
		e.addFinalReads()
	}

	e.intervals = intervals(e.history.ops)
	e.search = linearize(ctx, e.intervals, searchLimit)
	r.judge(Linearizable, e.search.violation())

	r.doubt(e.search.doubt())
	r.doubt(e.checkTrace())
	r.doubt(harness.FencingTested(e.events, e.injections))
}

// checkTrace refuses a trace that lacks a term in which a client was answered.
func (e *evidence) checkTrace() error {
	traced := map[int64]bool{}
	for _, election := range trace.Only(trace.Elected, e.events) {
		traced[election.Epoch] = true
	}
	for _, seen := range e.epochs.marks[controllerEpoch] {
		if !traced[seen.epoch] {
			return fmt.Errorf("the trace lacks the election of epoch %d, so the rules that rest on it are untested", seen.epoch)
		}
	}
	return nil
}

// addFinalReads ends the history of each name with a read of what the store holds.
func (e *evidence) addFinalReads() {
	names := map[string]bool{}
	for _, op := range e.history.ops {
		names[op.Name] = true
	}
	for t := range e.stored.Topics() {
		names[t.Name] = true
	}

	now := clock.Now()
	for name := range names {
		final := topicIn(e.stored, name)
		e.history.add(operation{Verb: read, Name: name, Topic: final, Call: now, Return: now + 1, Outcome: succeeded})
	}
}

// crashPrefixes begin the lines with which Go's runtime reports a crash.
var crashPrefixes = []string{"panic: ", "fatal error: ", "WARNING: DATA RACE"}

// checkLog finds a crash that a fault has hidden, such as a panic just before SIGKILL.
// A log that cannot be read shows none.
func checkLog(log *host.Tail) error {
	var first error
	_ = log.Read(func(line string) {
		for _, prefix := range crashPrefixes {
			if first == nil && strings.HasPrefix(line, prefix) {
				first = fmt.Errorf("%s has %q", filepath.Base(log.Path), line)
			}
		}
	})
	return first
}
