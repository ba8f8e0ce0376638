package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/trace"
)

// A Mirror is this machine as the host of a cluster's files. It brings the local copy of a log or of the trace up to
// date whenever that is opened. When a host is lost, whatever had been read of its files is therefore still here.
type Mirror struct {
	host.Host
	Cluster *Cluster
}

// Open implements host.Host. A lost host is no error here, since the loss shows in the state of its processes.
func (m Mirror) Open(path string) (io.ReadSeekCloser, error) {
	err := m.Cluster.Pull(path)
	if err != nil && m.Cluster.Err() == nil {
		return nil, err
	}
	return m.Host.Open(path)
}

// Close implements host.Host.
func (m Mirror) Close() error {
	if m.Cluster.keep {
		return m.Host.Close()
	}
	removeErr := m.Cluster.Remove()
	closeErr := m.Host.Close()
	return errors.Join(removeErr, closeErr)
}

// Pull adds what the hosts have written since the last time to the local copy of a log or of the trace.
func (c *Cluster) Pull(path string) error {
	c.pulling.Lock()
	defer c.pulling.Unlock()
	if path == c.here.Trace() {
		return c.pullTrace()
	}
	return c.pullLog(path)
}

// pullLog does nothing for a file that is not the log of a process on a host.
func (c *Cluster) pullLog(path string) error {
	name := strings.TrimSuffix(filepath.Base(path), ".log")
	s := c.Placed(name)
	if s == nil || path != c.here.Log(name) {
		return nil
	}

	var have int64
	if info, err := os.Stat(path); err == nil {
		have = info.Size()
	}
	// What arrived before a failure is still worth keeping.
	data, readErr := s.readFrom(s.Dir().Log(name), have)
	writeErr := writeAt(path, data, have)
	return errors.Join(readErr, writeErr)
}

// PullAll brings the trace and every log up to date, as far as their hosts answer.
func (c *Cluster) PullAll() {
	for _, name := range c.here.Names() {
		_ = c.Pull(c.here.Log(name))
	}
	_ = c.Pull(c.here.Trace())
}

// pullTrace merges the new events of all hosts into the local trace, in the order of their times.
// The events of the hosts that answer are kept even if another does not.
func (c *Cluster) pullTrace() error {
	byHost := make([][]trace.Event, len(c.Machines))
	readErr := c.each(func(i int, _ *Machine) error {
		events, err := c.readNewEvents(i)
		byHost[i] = events
		return err
	})

	events := slices.Concat(byHost...)
	slices.SortStableFunc(events, func(a, b trace.Event) int { return cmp.Compare(a.At, b.At) })
	writeErr := trace.Copy(c.here.Trace(), events)
	return errors.Join(readErr, writeErr)
}

// readNewEvents returns the events that one host has traced since the last call, with stamps on this machine's clock.
// With an error, it returns the events that came before it.
func (c *Cluster) readNewEvents(index int) ([]trace.Event, error) {
	s := c.site(index)
	data, readErr := s.readFrom(s.Dir().Trace(), c.traced[index])
	wholeLines := data[:bytes.LastIndexByte(data, '\n')+1]

	var events []trace.Event
	for line := range bytes.Lines(wholeLines) {
		var e trace.Event
		if err := json.Unmarshal(line, &e); err != nil {
			return events, err
		}
		e.At = s.ours(e.At)
		e.Began = s.ours(e.Began)
		e.Decided = s.ours(e.Decided)
		events = append(events, e)
		c.traced[index] += int64(len(line))
	}
	return events, readErr
}

// readFrom reads a file on the host from an offset to its end. With an error, it returns what came before it.
func (s *Site) readFrom(path string, offset int64) ([]byte, error) {
	var all []byte
	for {
		r := Request{Path: path, Number: offset + int64(len(all))}
		data, err := call[[]byte](context.Background(), s.Machine, "Read", r)
		if err != nil {
			return all, err
		}
		all = append(all, data...)
		if len(data) < maxRead {
			return all, nil
		}
	}
}

// writeAt does not append, so that the file is right even if two commands pull the same piece at once.
func writeAt(path string, data []byte, offset int64) error {
	if len(data) == 0 {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, offset)
	return errors.Join(err, file.Close())
}
