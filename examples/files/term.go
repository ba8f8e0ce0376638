package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/kctl/kctl/backend"
)

// A term lasts until its lease ends, or another controller's election appears in the log.
type term struct {
	coordinator *coordinator
	self        backend.Controller
	lease       *lease
}

func termLease(c backend.Controller) string { return fmt.Sprintf("term-%d-%d", c.Epoch, c.ID) }

func (t *term) Epoch() int64                     { return t.self.Epoch }
func (t *term) Done() <-chan struct{}            { return t.lease.Done() }
func (t *term) Resign(ctx context.Context) error { return t.lease.Leave(ctx) }

// Load has only to read to the end of the log, which Confirm does too.
func (t *term) Load(ctx context.Context) error { return t.Confirm(ctx) }

func (t *term) Confirm(context.Context) error {
	_, err := t.ownTail()
	return err
}

// ownTail reads to the end of the log, and fails unless that is still in this term.
func (t *term) ownTail() (tail, error) {
	at, err := t.coordinator.log.follow()
	if err != nil {
		return tail{}, err
	}
	if at.controller != t.self {
		return tail{}, backend.ErrFenced
	}
	return at, nil
}

func (t *term) endWhenDeposed() {
	defer t.lease.release()
	for {
		if _, err := t.ownTail(); err != nil {
			return
		}
		select {
		case <-t.Done():
			return
		case <-time.After(t.coordinator.store.pollInterval):
		}
	}
}

func (t *term) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	var committed backend.Position
	for _, chunk := range b.Chunks() {
		position, err := t.appendChunk(ctx, chunk)
		if err != nil {
			return backend.Position{}, err
		}
		committed = position
	}

	// A commit must be in the State when it returns, and gets there by being read back.
	_, err := t.coordinator.log.follow()
	return committed, err
}

func (t *term) appendChunk(ctx context.Context, chunk []byte) (backend.Position, error) {
	at, err := t.ownTail()
	if err != nil {
		return backend.Position{}, err
	}
	if err := ctx.Err(); err != nil {
		return backend.Position{}, err
	}

	err = t.coordinator.log.append(at, entry{Controller: t.self, Chunk: chunk})
	if errors.Is(err, fs.ErrExist) {
		return backend.Position{}, backend.ErrFenced
	}
	if err != nil {
		return backend.Position{}, err
	}
	return backend.Position{Epoch: t.self.Epoch, Seq: at.chunks + 1}, nil
}
