package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/kctl/kctl/backend"
)

// An entry is one file of the log. It holds a chunk of records, or if it has none, a controller's election.
type entry struct {
	Controller backend.Controller
	Chunk      []byte
}

// A tail is how far a node has read.
type tail struct {
	entries    int                // how many have been read
	chunks     int64              // how many of those have been applied to the State
	controller backend.Controller // the writer of the last entry
}

// A log is one node's view of the numbered files in a directory.
type log struct {
	dir   string
	state backend.State // nil on a broker

	mu   sync.Mutex
	tail tail
}

// pathAfter returns the file of the entry that follows a tail.
func (l *log) pathAfter(t tail) string { return filepath.Join(l.dir, strconv.Itoa(t.entries)) }

// follow applies every entry that it has not seen, and returns the end of the log.
// It is the only way into the State, also for the controller's own commits.
func (l *log) follow() (tail, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		e, err := readEntry(l.pathAfter(l.tail))
		if errors.Is(err, fs.ErrNotExist) {
			return l.tail, nil
		}
		if err != nil {
			return l.tail, err
		}
		if err := l.apply(e); err != nil {
			return l.tail, err
		}
	}
}

func readEntry(path string) (entry, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return entry{}, err
	}
	var e entry
	if err := json.Unmarshal(text, &e); err != nil {
		return entry{}, fmt.Errorf("%w: %s: %w", backend.ErrUnusable, path, err)
	}
	return e, nil
}

func (l *log) apply(e entry) error {
	if e.Chunk != nil && l.state != nil {
		position := backend.Position{Epoch: e.Controller.Epoch, Seq: l.tail.chunks + 1}
		if err := l.state.Apply(position, e.Chunk); err != nil {
			return err
		}
		l.tail.chunks++
	}
	l.tail.entries++
	l.tail.controller = e.Controller
	return nil
}

// append adds an entry if the log still ends at t, and otherwise fails with fs.ErrExist.
// That is the whole of the fencing: a successor's election takes the old controller's next number.
func (l *log) append(t tail, e entry) error {
	text, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return publish(l.pathAfter(t), text)
}

// publish creates a file whole and durably, unless it exists. It takes no lock, which a paused
// process would hold for ever.
func publish(path string, content []byte) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()

	draft, err := os.CreateTemp(dir.Name(), "draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if _, err := draft.Write(content); err != nil {
		return err
	}
	if err := draft.Sync(); err != nil {
		return err
	}

	// Unlike a rename, a link fails if the name is taken.
	if err := os.Link(draft.Name(), path); err != nil {
		return err
	}
	return dir.Sync()
}
