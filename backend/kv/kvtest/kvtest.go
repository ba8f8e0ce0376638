// Package kvtest checks that a store keeps the promises of a [kv.Conn], and says which one it breaks.
//
//	func TestMain(m *testing.M) { backendtest.Main(m, kv.Driver(spec())) }
//	func TestStore(t *testing.T) { kvtest.Run(t, spec(), nil) }
//
// It takes seconds. Run it before package backendtest, in which a broken promise shows only by its consequences.
package kvtest

import (
	"context"
	"fmt"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/kvcluster"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/kv"
)

// A promise is one thing that package kv relies on.
type promise struct {
	name  string
	check func(*session) error
}

func promises(spec kv.Spec) []promise {
	all := []promise{
		{"AKeyReadsAsItWasWritten", keyReadsAsWritten},
		{"EachWriteGivesANewVersion", eachWriteGivesANewVersion},
		{"AScanYieldsItsRange", scanYieldsItsRange},
		{"NoReadIsStale", noReadIsStale},
		{"AFailedConditionChangesNothing", failedConditionChangesNothing},
		{"OneOfSeveralRivalsWins", oneOfSeveralRivalsWins},
		{"ABatchLandsWhole", batchLandsWhole},
		{"NoWriteLandsAfterItsConditionHasFailed", noWriteLandsLate},
	}
	if spec.Watches {
		all = append(all, promise{"AWatcherHearsOfChanges", watcherHearsOfChanges})
	}
	return all
}

// Run checks each promise in a subtest, on three local members if the store has such.
// The options, which may be nil, set keys of the store's config section.
func Run(t *testing.T, spec kv.Spec, options backend.Options) {
	cluster := kvcluster.Start(t, spec, testcluster.Config{Quorum: 3, Options: options, Direct: true})
	for _, p := range promises(spec) {
		t.Run(p.name, func(t *testing.T) {
			if err := p.check(newSession(t, cluster, p)); err != nil {
				t.Fatal(err)
			}
		})
	}
}

// A session is one check's use of the store. Its keys lie apart from those of every other check.
type session struct {
	ctx    context.Context
	prefix string
	// conns go to each of the servers in turn.
	conns [3]kv.Conn
	// connect opens another, which is closed when the check ends.
	connect func() kv.Conn
}

func newSession(t *testing.T, cluster *kvcluster.Cluster, p promise) *session {
	s := &session{ctx: testcluster.Context(t), prefix: "test/" + p.name + "/"}
	s.connect = func() kv.Conn { return cluster.Connect(t, 0) }
	for turn := range s.conns {
		s.conns[turn] = cluster.Connect(t, turn)
	}
	return s
}

func (s *session) put(name, value string) backend.Entry {
	return backend.Entry{Key: s.prefix + name, Value: []byte(value)}
}

// write makes changes on no condition.
func (s *session) write(changes ...backend.Entry) ([]kv.Version, error) {
	versions, err := s.conns[0].Apply(s.ctx, nil, changes)
	if err != nil {
		return nil, fmt.Errorf("a write without conditions failed: %w", err)
	}
	if len(versions) != len(changes) {
		return nil, fmt.Errorf("a write of %d changes returned %d versions", len(changes), len(versions))
	}
	return versions, nil
}

// scan returns the items below a prefix by their keys.
func (s *session) scan(conn kv.Conn, r kv.Range) (map[string]kv.Item, error) {
	items := map[string]kv.Item{}
	for item, err := range conn.Scan(s.ctx, r) {
		if err != nil {
			return nil, fmt.Errorf("a scan failed: %w", err)
		}
		if _, twice := items[item.Key]; twice {
			return nil, fmt.Errorf("a scan yielded %s twice", item.Key)
		}
		items[item.Key] = item
	}
	return items, nil
}
