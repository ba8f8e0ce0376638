package raft

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	hraft "github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/internal/admission"
)

// A voter is a member of the quorum on hashicorp/raft. It implements quorum.Log.
type voter struct {
	*quorum.Voter
	protocol  *protocol
	transport *transport
	db        *checkedStore
	disk      *diskWatch
	voteTimer *voteTimer
	fsm       *fsm
	raft      *hraft.Raft
	// started says that the raft field is set. The library may use the transport before NewRaft has returned.
	started atomic.Bool
}

// Open implements quorum.Protocol.
func (p *protocol) Open(common *quorum.Voter) (quorum.Log, error) {
	v := &voter{
		Voter:     common,
		protocol:  p,
		disk:      &diskWatch{limit: p.settings.FailureTimeout},
		voteTimer: &voteTimer{shortest: p.raftTimeout()},
	}
	v.fsm = &fsm{
		state:       common.Node.State,
		lifetime:    common.Lifetime,
		stop:        common.Stop,
		snapshots:   quorum.SnapshotSchedule{MinBytes: p.settings.SnapshotBytes},
		snapshotDue: make(chan struct{}, 1),
	}

	config := p.raftConfig(v.Node.ID, libraryLogger(v.Lifetime, v.Node.Log))
	snapshots, err := v.openFiles(config)
	if err != nil {
		return v, err
	}
	return v, v.startRaft(config, snapshots)
}

// openFiles checks the log, loads the newest snapshot, and only then opens the log for writing.
func (v *voter) openFiles(config *hraft.Config) (hraft.SnapshotStore, error) {
	dir := dataDir(v.Dir)
	logStart, err := dir.verifyLog()
	if err != nil {
		return nil, err
	}
	snapshots, err := hraft.NewFileSnapshotStoreWithLogger(v.Dir, 1, config.Logger)
	if err != nil {
		return nil, err
	}
	if err := dir.restoreSnapshot(v.Settings.Voters(), snapshots, logStart, v.fsm); err != nil {
		return nil, err
	}

	v.db, err = dir.openStore(v.Lifetime, v.Stop, v.disk)
	if err != nil {
		return nil, err
	}
	v.db.afterSet = v.adjustElectionTimeout
	if err := v.loadLogID(); err != nil {
		return nil, quorum.Damaged(dir.logPath(), err)
	}
	v.fsm.onCommit = v.LogIdentity.Committed
	return snapshots, nil
}

func (v *voter) loadLogID() error {
	stored, err := v.db.Get([]byte(keyLogID))
	if err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return err
	}
	return v.OpenLogIdentity(stored, func(value []byte) error { return v.db.Set([]byte(keyLogID), value) })
}

func (v *voter) startRaft(config *hraft.Config, snapshots hraft.SnapshotStore) error {
	cache, err := hraft.NewLogCache(recentEntries, v.db)
	if err != nil {
		return err
	}
	v.transport = newTransport(transportOptions{
		network:   v.Network,
		identity:  v.LogIdentity,
		admission: v.Admission.State,
		leads:     v.leads,
		stalled:   v.disk.isStalled,
		log:       config.Logger,
	})
	v.raft, err = hraft.NewRaft(config, v.fsm, gaplessLog{cache}, v.db, snapshots, v.transport)
	if err != nil {
		return fmt.Errorf("starting raft: %w", err)
	}
	v.started.Store(true)

	v.relayRoleChanges()
	v.Spawn(v.takeSnapshots)
	return nil
}

func (v *voter) adjustElectionTimeout(writeTook time.Duration) {
	timeout := v.voteTimer.afterWrite(writeTook)
	if !v.started.Load() {
		return
	}
	config := v.raft.ReloadableConfig()
	config.ElectionTimeout = timeout
	_ = v.raft.ReloadConfig(config) // It refuses only a timeout below the heartbeat's, which is the shortest.
}

// relayRoleChanges does its work in an observer's filter, which the library calls in its own loop.
// An observer's channel would either block that loop or drop changes.
func (v *voter) relayRoleChanges() {
	const blocking = false
	filter := func(o *hraft.Observation) bool {
		if _, ok := o.Data.(hraft.RaftState); ok {
			v.Changed.Raise()
		}
		return false
	}
	v.raft.RegisterObserver(hraft.NewObserver(nil, blocking, filter))
}

// callRaft makes a call into the library, which takes no context. It waits until ctx ends or the voter stops at most.
func (v *voter) callRaft(ctx context.Context, call func() error) error {
	result := make(chan error, 1)
	v.Spawn(func() { result <- call() })
	select {
	case err := <-result:
		if err != nil && v.Lifetime.Err() != nil {
			// Why the voter has stopped says more than the library's error.
			return context.Cause(v.Lifetime)
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-v.Lifetime.Done():
		return context.Cause(v.Lifetime)
	}
}

func (v *voter) takeSnapshots() {
	for {
		select {
		case <-v.fsm.snapshotDue:
			err := v.raft.Snapshot().Error()
			if err != nil && v.Lifetime.Err() == nil {
				v.Node.Log.Warn("cannot take a raft snapshot, so the log grows until the next", "err", err)
			}
		case <-v.Lifetime.Done():
			return
		}
	}
}

// LeaderEpoch returns the raft term that this voter leads, or 0.
func (v *voter) LeaderEpoch() uint64 {
	// The term and the state cannot be read together, so the term is read before and after the state.
	term := v.raft.CurrentTerm()
	if v.raft.State() != hraft.Leader || v.raft.CurrentTerm() != term {
		return 0
	}
	return term
}

func (v *voter) leads(term uint64) bool { return v.started.Load() && v.LeaderEpoch() == term }

func (v *voter) Extent() quorum.Extent {
	last := v.raft.LastIndex()
	return quorum.Extent{Last: last, Committed: v.raft.CommitIndex(), Empty: last == bootstrapIndex}
}

// Sync has nothing to sync, since the library reports an entry only once it is stored.
func (v *voter) Sync(context.Context) (int64, admission.Point, error) {
	// The library has no other way to ask for the last entry's term.
	stats := v.raft.Stats()
	stat := func(key string) int64 {
		n, _ := strconv.ParseInt(stats[key], 10, 64)
		return n
	}

	end := admission.Point{Epoch: stat("last_log_term"), Offset: stat("last_log_index")}
	snapshotEnd := admission.Point{Epoch: stat("last_snapshot_term"), Offset: stat("last_snapshot_index")}
	if snapshotEnd.Offset > end.Offset {
		end = snapshotEnd
	}
	if end.Offset == bootstrapIndex {
		end = admission.Point{}
	}
	return stat("term"), end, nil
}

func (v *voter) AwaitsLeader() bool { return v.raft.State() == hraft.Follower }

func (v *voter) StartElection(ctx context.Context) error {
	return v.callRaft(ctx, v.transport.startElection)
}

func (v *voter) TransferLeadership(ctx context.Context, successor int32) error {
	id := serverID(successor)
	return v.callRaft(ctx, func() error {
		return v.raft.LeadershipTransferToServer(id, hraft.ServerAddress(id)).Error()
	})
}

func (v *voter) NewTerm(common *quorum.Term) backend.Term {
	t := &term{Term: common, voter: v, raftTerm: uint64(common.Epoch())}
	for _, id := range v.Settings.Voters() {
		if id != v.Node.ID {
			v.Spawn(func() { t.announceCommits(serverID(id)) })
		}
	}
	return t
}

// Close must come after every call into the library has returned, since the library never answers the calls that are
// still queued when it shuts down. They do return: a stopped voter sends nothing, loses its lease, and fails them.
func (v *voter) Close() error {
	var errs []error
	if v.raft != nil {
		errs = append(errs, v.raft.Shutdown().Error())
	}
	if v.transport != nil {
		errs = append(errs, v.transport.Close())
	}
	if v.db != nil {
		errs = append(errs, v.db.Close())
	}
	return errors.Join(errs...)
}
