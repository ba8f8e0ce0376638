package kraft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/seat"
	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/disk"
	"github.com/kctl/kctl/internal/kraft/replica"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/wait"
)

// dataFormat covers all that is in the directory.
const dataFormat = 1

const (
	logDir      = wire.MetadataTopic + "-0"
	historyFile = "history"
)

// A voter is a replica whose records are the controller's chunks. It implements seat.Log.
type voter struct {
	*seat.Voter
	replica *replica.Replica
	applier *applier
}

func (s *settings) openVoter(in *seat.Voter) (seat.Log, error) {
	v, dir := &voter{Voter: in}, filepath.Join(in.Node.Dir, "kraft")
	err := s.Identity(dataFormat, in.Node.ID).Claim(dir, func(draft string) error {
		return errors.Join(disk.Format(filepath.Join(draft, logDir), s.Voters()), saveHistory(draft, nil))
	})
	if err != nil {
		return v, err
	}
	stored, err := loadHistory(dir)
	if err == nil {
		err = v.OpenHistory(stored, func(value []byte) error { return v.stopOn(saveHistory(dir, value)) })
	}
	if err != nil {
		return v, seat.Damaged(filepath.Join(dir, historyFile), err)
	}
	v.replica, err = replica.Open(replica.Options{
		Config: s.protocol(in.Node.ID), ClusterID: s.ClusterID, Dir: filepath.Join(dir, logDir),
		SegmentBytes: s.segmentBytes(), FetchBytes: int32(s.fetchBytes), RequestTimeout: s.ConnectTimeout(),
		Listener: v.Network.Listener(seat.LaneKafka), Dial: v.Network.Dialer(seat.LaneKafka), History: v.History, Log: in.Node.Log,
	})
	if err != nil {
		return v, unusable(err)
	}
	v.applier = &applier{voter: v, due: seat.Growth{Least: s.SnapshotBytes}}
	if err := v.applier.restore(); err != nil {
		return v, unusable(err)
	}
	v.Spawn(func() { _ = v.stopOn(v.replica.Run(v.Life)) })
	v.Spawn(func() { _ = v.stopOn(v.applier.run()) })
	v.Spawn(v.relayStanding)
	return v, nil
}

// stopOn stops the voter for good: one that could not write, as on a full disk, no longer knows what it holds.
func (v *voter) stopOn(err error) error {
	if err != nil {
		v.Stop(unusable(err))
	}
	return err
}

func unusable(err error) error {
	if errors.Is(err, backend.ErrUnusable) {
		return err
	}
	return fmt.Errorf("%w: %w", backend.ErrUnusable, err)
}

func saveHistory(dir string, value []byte) error {
	return atomicfile.Write(filepath.Join(dir, historyFile), kbin.AppendUint32(slices.Clip(value), crc32.ChecksumIEEE(value)), 0o600)
}

func loadHistory(dir string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(dir, historyFile))
	value := slices.Clip(data[:max(len(data)-4, 0)])
	if err == nil && !slices.Equal(data, kbin.AppendUint32(value, crc32.ChecksumIEEE(value))) {
		err = errors.New("wrong checksum")
	}
	return value, err
}

func (v *voter) relayStanding() {
	for {
		_, changed := v.replica.Standing.Get()
		v.Changed.Raise()
		select {
		case <-changed:
		case <-v.Life.Done():
			return
		}
	}
}

func (v *voter) Leading() uint64 {
	if s, _ := v.replica.Standing.Get(); s.Role == kraft.Leader {
		return uint64(s.Epoch)
	}
	return 0
}

func (v *voter) Extent() seat.Extent {
	s, _ := v.replica.Status.Get()
	return seat.Extent{Last: uint64(s.End.Offset), Committed: uint64(s.HighWatermark), Empty: s.End.Offset == 0}
}

// Dormant is never so: a lone voter stands as it starts.
func (v *voter) Dormant() bool { return false }

func (v *voter) Stand(ctx context.Context) error { return v.replica.Do(ctx, (*kraft.Node).Stand) }

// Transfer first lets the heir fetch the whole log, without which it could not win.
// It returns once there is a later epoch, so that the heir has heard before this voter goes.
func (v *voter) Transfer(ctx context.Context, heir int32) error {
	ctx, cancel := context.WithTimeout(ctx, v.Settings.ConnectTimeout())
	defer cancel()
	epoch := int32(v.Leading())
	for resigned := false; !resigned; {
		err := v.replica.Do(ctx, func(n *kraft.Node) {
			s := n.Status()
			resigned = s.Role != kraft.Leader || s.Epoch != epoch
			if !resigned && slices.ContainsFunc(n.Progress(), func(p kraft.Progress) bool { return p.ID == heir && p.End == s.End.Offset }) {
				n.Resign([]int32{heir})
				resigned = true
			}
		})
		if err != nil || !resigned && !wait.For(ctx, time.Millisecond) {
			return cmp.Or(err, ctx.Err())
		}
	}
	_, err := v.replica.Standing.Await(ctx, func(s replica.Standing) bool { return s.Epoch > epoch })
	return err
}

func (v *voter) Begin(t *seat.Term) backend.Term { return &term{t, v} }

func (v *voter) Close(clean bool) error {
	if v.replica == nil {
		return nil
	}
	return v.replica.Disk.Close(clean)
}
