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

// A Mirror is this machine as the host of a cluster's files: it brings a log or the trace up to date whenever that is opened.
// What a host has written is therefore here when it is lost, as far as anything has read it.
type Mirror struct {
	host.Host
	Cluster *Cluster
}

// Open implements host.Host. The loss of a host shows in its processes.
func (m Mirror) Open(path string) (io.ReadSeekCloser, error) {
	if err := m.Cluster.Pull(path); err != nil && m.Cluster.Err() == nil {
		return nil, err
	}
	return m.Host.Open(path)
}

// Close implements host.Host.
func (m Mirror) Close() error {
	if m.Cluster.keep {
		return m.Host.Close()
	}
	return errors.Join(m.Cluster.Remove(), m.Host.Close())
}

// Pull adds to a log here, or to the trace, what the hosts have written since.
func (c *Cluster) Pull(path string) error {
	c.pulling.Lock()
	defer c.pulling.Unlock()
	if path == c.here.Trace() {
		return c.pullTrace()
	}
	name := strings.TrimSuffix(filepath.Base(path), ".log")
	s := c.Placed(name)
	if s == nil || path != c.here.Log(name) {
		return nil
	}
	var have int64
	if info, err := os.Stat(path); err == nil {
		have = info.Size()
	}
	data, err := s.readFrom(s.Dir().Log(name), have)
	return errors.Join(err, writeAt(path, data, have))
}

// PullAll brings the trace and every log up to date, as far as their hosts answer.
func (c *Cluster) PullAll() {
	for _, name := range c.here.Names() {
		_ = c.Pull(c.here.Log(name))
	}
	_ = c.Pull(c.here.Trace())
}

// pullTrace puts the stamps on this machine's clock.
func (c *Cluster) pullTrace() error {
	each := make([][]trace.Event, len(c.Machines))
	err := c.each(func(i int, m *Machine) error {
		s := c.site(i)
		data, err := s.readFrom(s.Dir().Trace(), c.traced[i])
		for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
			var e trace.Event
			if err := json.Unmarshal(line, &e); err != nil {
				return err
			}
			e.At, e.Began, e.Decided = m.ours(e.At), m.ours(e.Began), m.ours(e.Decided)
			each[i], c.traced[i] = append(each[i], e), c.traced[i]+int64(len(line))
		}
		return err
	})
	events := slices.Concat(each...)
	slices.SortStableFunc(events, func(a, b trace.Event) int { return cmp.Compare(a.At, b.At) })
	return errors.Join(err, trace.Copy(c.here.Trace(), events))
}

func (s *Site) readFrom(path string, offset int64) (all []byte, _ error) {
	for {
		data, err := call[[]byte](context.Background(), s.Machine, "Read", Request{Path: path, Number: offset + int64(len(all))})
		if all = append(all, data...); err != nil || len(data) < maxRead {
			return all, err
		}
	}
}

// writeAt is right also where two commands bring the same piece at once.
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
