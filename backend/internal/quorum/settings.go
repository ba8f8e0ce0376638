package quorum

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/snapshots"
)

// Mode is the only mode of a backend that is built on this package.
const Mode = "log"

// MinFailureTimeout keeps the intervals that are derived from the failure timeout above the timers' own noise.
const MinFailureTimeout = 50 * time.Millisecond

const maxSnapshotBytes = 1 << 30

// Settings is a Config that has been checked. Its methods derive the timeouts.
type Settings struct {
	backend.Config
	Name          string // the backend's name
	SnapshotBytes int
	warnings      []string
}

// Configure checks the Config of the backend with the given name.
func Configure(name string, c backend.Config) (*Settings, error) {
	s := &Settings{Config: c, Name: name}
	if c.Mode != Mode && c.Mode != "" {
		return nil, fmt.Errorf("%s has no mode %q; its only mode is %q", name, c.Mode, Mode)
	}

	voters := s.Voters()
	if n := len(voters); n != 1 && n != 3 && n != 5 {
		return nil, fmt.Errorf("%s needs 1, 3 or 5 controllers, not %d", name, n)
	}
	for i := 1; i < len(voters); i++ {
		if voters[i] == voters[i-1] {
			return nil, fmt.Errorf("two %s controllers have the id %d", name, voters[i])
		}
	}

	if c.FailureTimeout < MinFailureTimeout {
		s.FailureTimeout = MinFailureTimeout
		warning := fmt.Sprintf("%s cannot honour a failure timeout of %v and uses %v",
			name, c.FailureTimeout, MinFailureTimeout)
		s.warnings = append(s.warnings, warning)
	}

	snapshotBytes, err := IntOption(c.Options, snapshots.Key, snapshots.DefaultBytes, maxSnapshotBytes)
	if err != nil {
		return nil, err
	}
	s.SnapshotBytes = snapshotBytes
	return s, nil
}

// IntOption reads an option that must be from 1 to limit. It returns fallback if the option is not set.
func IntOption(o backend.Options, key string, fallback, limit int) (int, error) {
	if o[key] == "" {
		return fallback, nil
	}
	n := o.Int(key)
	if n < 1 || n > limit {
		return 0, &backend.OptionError{Key: key, Problem: fmt.Sprintf("must be from 1 to %d, not %s", limit, o[key])}
	}
	return n, nil
}

// Voters returns the controllers' ids in ascending order.
func (s *Settings) Voters() []int32 {
	var ids []int32
	for _, p := range s.Controllers {
		ids = append(ids, p.ID)
	}
	slices.Sort(ids)
	return ids
}

// controller looks up a voter's addresses.
func (s *Settings) controller(id int32) (backend.Peer, bool) {
	for _, p := range s.Controllers {
		if p.ID == id {
			return p, true
		}
	}
	return backend.Peer{}, false
}

// closeTimeout is how long a closing node tries to transfer its leadership, and to say that its members have left.
func (s *Settings) closeTimeout() time.Duration { return s.FailureTimeout / 2 }

// heartbeatInterval is the time between a broker's heartbeats.
func (s *Settings) heartbeatInterval() time.Duration { return s.FailureTimeout / 10 }

// RedialInterval is the time between attempts to reach a voter that is down.
func (s *Settings) RedialInterval() time.Duration {
	return min(s.FailureTimeout/50, 100*time.Millisecond)
}

// probeTimeout is how long a paused voter may hold up the search for a successor, when no other voter will do.
func (s *Settings) probeTimeout() time.Duration {
	return min(s.FailureTimeout/4, 250*time.Millisecond)
}

// deadPeerTimeout is how long a connection may go unacknowledged. TCP's keepalives count in whole seconds.
func (s *Settings) deadPeerTimeout() time.Duration { return max(s.FailureTimeout, time.Second) }

// ConnectTimeout bounds a dial together with its handshakes.
func (s *Settings) ConnectTimeout() time.Duration { return max(s.FailureTimeout, 2*time.Second) }

// LogFootprint is what a log holds on to, whatever the size of the metadata.
type LogFootprint struct {
	// TrailingBytes is the most that stays on disk from before the latest snapshot.
	TrailingBytes int64
	// CachedBytes is the most that is kept in memory.
	CachedBytes int64
}

// BaseReport returns a report to which a backend adds the settings of its log.
func (s *Settings) BaseReport(log LogFootprint) backend.Report {
	const bytesPerKey = 16 // packed, in a snapshot
	snapshotBytes := int64(s.Keys) * bytesPerKey
	// The log reaches its threshold, and a commit as large as the image may land before the log is trimmed.
	logBytes := max(int64(s.SnapshotBytes), snapshotBytes) + snapshotBytes + log.TrailingBytes
	heapBytes := snapshotBytes + min(log.CachedBytes, snapshotBytes)
	voters := int64(len(s.Controllers))

	return backend.Report{
		FailureTimeout: s.FailureTimeout,
		Warnings:       s.warnings,
		// The log may be mapped into memory, and the garbage collector lets the heap double.
		MemoryBytes: voters * (logBytes + 2*heapBytes),
		DiskBytes:   voters * (logBytes + 2*snapshotBytes),
		Settings: map[string]string{
			"voters":                    strconv.Itoa(len(s.Controllers)),
			"fsync":                     "true",
			"pre_vote":                  "true",
			"tls":                       strconv.FormatBool(s.TLS != nil),
			"broker_heartbeat_interval": s.heartbeatInterval().String(),
			"broker_session_timeout":    s.FailureTimeout.String(),
			"tcp_user_timeout":          s.deadPeerTimeout().String(),
			"redial_interval":           s.RedialInterval().String(),
			snapshots.Key:               strconv.Itoa(s.SnapshotBytes),
		},
	}
}
