package modes

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/kctl/kctl/backend"
)

// This file has the load and the commit of the key modes.

func (w *Writer) loadKeys(ctx context.Context) error {
	at := backend.Position{Epoch: w.term.Epoch()}
	// The term is confirmed after the last read, because keys that were read while a successor
	// wrote would add up to a state that never existed.
	return w.reader.rebuild(ctx, at, w.term.Confirm)
}

// rebuild replaces the state with all of Data, provided that confirm succeeds once all is read.
func (r reader) rebuild(ctx context.Context, at backend.Position, confirm func(context.Context) error) error {
	scanner, canScan := r.store.(Scanner)
	if canScan && r.settings.Mode == Batched {
		err := r.rebuildFrom(ctx, at, scanner.Scan, confirm)
		if !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return r.rebuildFrom(ctx, at, r.listAndGet, confirm)
}

// rebuildFrom is rebuild with one way of reading. After a transient error it reads all again.
func (r reader) rebuildFrom(
	ctx context.Context,
	at backend.Position,
	readAll func(context.Context) iter.Seq2[backend.Entry, error],
	confirm func(context.Context) error,
) error {
	confirmedEntries := func(yield func(backend.Entry, error) bool) {
		for entry, err := range readAll(ctx) {
			if err != nil {
				yield(entry, err)
				return
			}
			if entry.Value == nil {
				continue // The key has been deleted since it was listed.
			}
			if !yield(entry, nil) {
				return
			}
		}
		if err := confirm(ctx); err != nil {
			yield(backend.Entry{}, err)
		}
	}
	return Retry(ctx, func() error { return r.state.Rebuild(at, confirmedEntries) })
}

// listAndGet reads all of Data with a request for each key.
func (r reader) listAndGet(ctx context.Context) iter.Seq2[backend.Entry, error] {
	names, err := r.list(ctx, Data)
	if err != nil {
		return func(yield func(backend.Entry, error) bool) { yield(backend.Entry{}, err) }
	}
	return r.getData(ctx, names)
}

// getData yields the named keys of Data in order. A missing key has a nil Value.
func (r reader) getData(ctx context.Context, names []string) iter.Seq2[backend.Entry, error] {
	keys := keyRange{
		space: Data,
		count: len(names),
		name:  func(i int) string { return names[i] },
	}
	return r.getMany(ctx, keys, r.settings.Limits.Reads)
}

func (w *Writer) commitKeys(ctx context.Context, b backend.Batch) (backend.Position, error) {
	at := w.reader.state.Position()
	limits := w.reader.settings.Limits
	if rereader, ok := b.(backend.Rereader); ok {
		var err error
		limits, err = w.imitateKafka(ctx, rereader)
		if err != nil {
			return at, notApplied(err)
		}
	}

	if err := w.writeGroups(ctx, b.Groups(), limits); err != nil {
		return at, err
	}

	for _, chunk := range b.Chunks() {
		at.Seq++
		if err := w.reader.apply(at, chunk); err != nil {
			return at, unknownOutcome(err)
		}
	}
	return at, nil
}

// writeGroups stores groups in order, with the Txns of one group in flight together.
func (w *Writer) writeGroups(ctx context.Context, groups iter.Seq[iter.Seq[backend.Entry]], limits Limits) error {
	txns := newPipeline(&w.fence, limits.InFlight)
	oldestGroup := 0 // the lowest that may be in flight
	for packed := range pack(groups, limits) {
		if packed.lastGroup > oldestGroup {
			txns.drainTo(0)
			oldestGroup = packed.firstGroup
		}
		txns.drainTo(limits.InFlight - 1)
		if txns.outcome.failure != nil {
			break
		}
		txns.send(ctx, packed.ops)
	}
	txns.close()

	if txns.workers == 0 {
		// A commit that changes no key must still fail if the controller has been deposed.
		return w.fence.barrier(ctx)
	}
	return txns.outcome.err()
}

// A pipeline keeps several Txns of Data in flight. One goroutine calls its methods.
type pipeline struct {
	fence   *fence
	todo    chan []backend.Entry
	results chan error
	running sync.WaitGroup

	workers  int // started so far; they are reused, since a commit in classic mode has a Txn for each key
	inFlight int
	outcome  outcome // of the Txns that have returned
}

func newPipeline(f *fence, mostInFlight int) *pipeline {
	return &pipeline{fence: f, todo: make(chan []backend.Entry), results: make(chan error, mostInFlight)}
}

// send starts a Txn, and first a worker if none is free.
func (p *pipeline) send(ctx context.Context, ops []backend.Entry) {
	p.inFlight++
	if p.inFlight > p.workers {
		p.workers++
		p.running.Go(func() {
			for ops := range p.todo {
				p.results <- p.fence.write(ctx, Txn{Space: Data, Ops: ops})
			}
		})
	}
	p.todo <- ops
}

// drainTo waits until at most n Txns are in flight.
func (p *pipeline) drainTo(n int) {
	for p.inFlight > n {
		p.outcome.add(<-p.results)
		p.inFlight--
	}
}

// close waits for every Txn and every worker.
func (p *pipeline) close() {
	close(p.todo)
	p.drainTo(0)
	p.running.Wait()
}
