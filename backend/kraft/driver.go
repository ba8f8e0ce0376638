// Package kraft is the backend in which the controllers are a quorum on KRaft's own protocol, whose followers pull.
//
// Brokers find the controller and stay alive just as in package raft, so that the two differ only in their logs.
package kraft

import (
	"maps"
	"strconv"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/backend/internal/snapshots"
	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/wire"
)

const (
	optFetchBytes     = "fetch_bytes"
	defaultFetchBytes = 4 << 20
)

// Driver returns the kraft backend.
func Driver() backend.Driver { return driver{} }

type driver struct{}

func (driver) Describe() backend.Description {
	fetchBytes := backend.Option{
		Key:     optFetchBytes,
		Kind:    backend.Int,
		Default: strconv.Itoa(defaultFetchBytes),
		Help:    "most bytes of records, or of a snapshot, in the reply to one fetch",
	}
	return backend.Description{
		Name:      "kraft",
		Title:     "kctl's voters of KRaft's protocol",
		Liveness:  backend.VoterLiveness,
		Modes:     []backend.Mode{{Name: quorum.Mode, Pull: true, ModelOf: backend.KafkaOnKRaft}},
		Options:   []backend.Option{snapshots.Option(), fetchBytes},
		Embedded:  true,
		OnRequest: true,
	}
}

func (driver) Configure(c backend.Config) (backend.Store, error) {
	common, err := quorum.Configure("kraft", c)
	if err != nil {
		return nil, err
	}
	fetchBytes, err := quorum.IntOption(c.Options, optFetchBytes, defaultFetchBytes, wire.MaxFetch)
	if err != nil {
		return nil, err
	}
	return quorum.NewStore(common, &protocol{settings: common, fetchBytes: fetchBytes}), nil
}

// protocol implements quorum.Protocol.
type protocol struct {
	settings   *quorum.Settings
	fetchBytes int
}

// nodeConfig derives the protocol's timeouts, so that an election typically starts one failure timeout after the
// leader's death. The later of two followers' timers runs a twentieth longer than the fetch timeout on average,
// and was last reset half a fetch wait, which is also a twentieth, before the death.
func (p *protocol) nodeConfig(id int32) kraft.Config {
	failureTimeout := p.settings.FailureTimeout
	return kraft.Config{
		ID:           id,
		Voters:       p.settings.Voters(),
		FetchTimeout: failureTimeout,
		FetchWait:    failureTimeout / 10,
		// A split vote costs an election timeout, which must still allow for a round trip and two fsyncs.
		ElectionTimeout: max(failureTimeout/5, 100*time.Millisecond),
		RetryBackoff:    min(p.settings.RedialInterval(), wire.RetryPause),
	}
}

func (p *protocol) segmentBytes() int64 { return int64(p.settings.SnapshotBytes+1) / 2 }

// Report implements quorum.Protocol.
func (p *protocol) Report() backend.Report {
	// At most two segments stay behind a snapshot, and the newest batches are cached.
	report := p.settings.BaseReport(quorum.LogFootprint{TrailingBytes: 2 * p.segmentBytes(), CachedBytes: 16 << 20})
	config := p.nodeConfig(0)
	maps.Copy(report.Settings, map[string]string{
		"fetch_timeout":    config.FetchTimeout.String(),
		"election_timeout": config.ElectionTimeout.String(),
		"fetch_interval":   config.FetchWait.String(),
		"segment_bytes":    strconv.FormatInt(p.segmentBytes(), 10),
		optFetchBytes:      strconv.Itoa(p.fetchBytes),
	})
	return report
}
