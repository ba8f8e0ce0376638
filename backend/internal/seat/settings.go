// Package seat is what the backends share whose controllers are themselves the store: all but the log.
//
// A voter has one listener, a directory that names its owner, and a history that tells its log from another's.
// It is the controller while it both leads and campaigns. Brokers stay outside the quorum: they watch the voters,
// and send heartbeats to the one that leads.
package seat

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/kctl/kctl/backend"
)

// Mode is the only one.
const Mode = "log"

// MinFailureTimeout keeps the intervals that are derived from it above the timers' own noise.
const MinFailureTimeout = 50 * time.Millisecond

const (
	optSnapshotBytes     = "snapshot_bytes"
	defaultSnapshotBytes = 32 << 20
)

// SnapshotOption is the one that every such backend has.
func SnapshotOption() backend.Option {
	return backend.Option{
		Key: optSnapshotBytes, Kind: backend.Int, Default: strconv.Itoa(defaultSnapshotBytes),
		Help: "take a snapshot once the log has grown by this many bytes, or by the last snapshot's size if that is more",
	}
}

// Settings is a checked Config, and what follows from it.
type Settings struct {
	backend.Config
	Name          string // the backend's
	SnapshotBytes int
	warnings      []string
}

// Configure refuses what no such backend can run.
func Configure(name string, c backend.Config) (_ *Settings, err error) {
	s := &Settings{Config: c, Name: name}
	if c.Mode != Mode && c.Mode != "" {
		return nil, fmt.Errorf("%s has no mode %q; its only mode is %q", name, c.Mode, Mode)
	}
	if n := len(c.Controllers); n != 1 && n != 3 && n != 5 {
		return nil, fmt.Errorf("%s needs 1, 3 or 5 controllers, not %d", name, n)
	}
	for i, voters := 1, s.Voters(); i < len(voters); i++ {
		if voters[i] == voters[i-1] {
			return nil, fmt.Errorf("two %s controllers have the id %d", name, voters[i])
		}
	}
	if c.FailureTimeout < MinFailureTimeout {
		s.FailureTimeout = MinFailureTimeout
		s.warnings = append(s.warnings, fmt.Sprintf("%s cannot honour a failure timeout of %v and uses %v", name, c.FailureTimeout, MinFailureTimeout))
	}
	s.SnapshotBytes, err = IntOption(c.Options, optSnapshotBytes, defaultSnapshotBytes, 1<<30)
	return s, err
}

// IntOption reads an option that is from 1 to a limit.
func IntOption(o backend.Options, key string, fallback, most int) (int, error) {
	if o[key] == "" {
		return fallback, nil
	}
	n := o.Int(key)
	if n < 1 || n > most {
		return 0, &backend.OptionError{Key: key, Problem: fmt.Sprintf("must be from 1 to %d, not %s", most, o[key])}
	}
	return n, nil
}

// Voters returns their ids in order.
func (s *Settings) Voters() (ids []int32) {
	for _, p := range s.Controllers {
		ids = append(ids, p.ID)
	}
	slices.Sort(ids)
	return ids
}

// partingTimeout is how long a node that closes tries to hand over, and to say that its members have left.
func (s *Settings) partingTimeout() time.Duration { return s.FailureTimeout / 2 }

// beatInterval is the time between a broker's heartbeats.
func (s *Settings) beatInterval() time.Duration { return s.FailureTimeout / 10 }

// RedialInterval is the time between attempts to reach a voter that is down.
func (s *Settings) RedialInterval() time.Duration {
	return min(s.FailureTimeout/50, 100*time.Millisecond)
}

// probeTimeout is how long a paused voter may hold up the search for an heir, when no other will do.
func (s *Settings) probeTimeout() time.Duration {
	return min(s.FailureTimeout/4, 250*time.Millisecond)
}

// silenceTimeout is how long a connection may go unacknowledged. TCP's keepalives count in seconds.
func (s *Settings) silenceTimeout() time.Duration { return max(s.FailureTimeout, time.Second) }

// ConnectTimeout bounds a dial together with its handshakes.
func (s *Settings) ConnectTimeout() time.Duration { return max(s.FailureTimeout, 2*time.Second) }

// Report has what does not depend on the log, of which some bytes stay behind a snapshot, and some in memory.
func (s *Settings) Report(trailing, cached int64) backend.Report {
	const bytesPerKey = 16 // packed, in a snapshot
	snapshot, voters := int64(s.Keys)*bytesPerKey, int64(len(s.Controllers))
	// The log reaches its threshold, and a commit as large as the image may land before the trim.
	log := max(int64(s.SnapshotBytes), snapshot) + snapshot + trailing
	return backend.Report{
		FailureTimeout: s.FailureTimeout,
		Warnings:       s.warnings,
		// The log may be mapped into memory, and the collector lets the heap double.
		MemoryBytes: voters * (log + 2*(snapshot+min(cached, snapshot))),
		DiskBytes:   voters * (log + 2*snapshot),
		Settings: map[string]string{
			"voters":                    strconv.Itoa(len(s.Controllers)),
			"fsync":                     "true",
			"pre_vote":                  "true",
			"tls":                       strconv.FormatBool(s.TLS != nil),
			"broker_heartbeat_interval": s.beatInterval().String(),
			"broker_session_timeout":    s.FailureTimeout.String(),
			"tcp_user_timeout":          s.silenceTimeout().String(),
			"redial_interval":           s.RedialInterval().String(),
			optSnapshotBytes:            strconv.Itoa(s.SnapshotBytes),
		},
	}
}
