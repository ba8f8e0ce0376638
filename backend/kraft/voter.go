package kraft

import (
	"context"
	"net"
	"path/filepath"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/internal/admission"
	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/replica"
	"github.com/kctl/kctl/internal/sealed"
	"github.com/kctl/kctl/internal/wait"
)

// A voter is a KRaft replica whose records are the controller's chunks. It implements quorum.Log.
type voter struct {
	*quorum.Voter
	replica *replica.Replica
	applier *applier
}

// Open implements quorum.Protocol.
func (p *protocol) Open(common *quorum.Voter) (quorum.Log, error) {
	v := &voter{Voter: common}
	if err := v.openLogIDFile(); err != nil {
		return v, err
	}
	r, err := replica.Open(p.replicaOptions(common))
	if err != nil {
		return v, unusable(err)
	}
	v.replica = r
	v.applier = &applier{
		voter:     common,
		replica:   r,
		snapshots: quorum.SnapshotSchedule{MinBytes: p.settings.SnapshotBytes},
	}
	if err := v.applier.restoreSnapshot(); err != nil {
		return v, unusable(err)
	}

	v.Spawn(func() { v.stopOnError(v.replica.Run(v.Lifetime)) })
	v.Spawn(func() { v.stopOnError(v.applier.run()) })
	v.Spawn(v.relayRoleChanges)
	return v, nil
}

func (v *voter) openLogIDFile() error {
	path := filepath.Join(v.Dir, logIDFile)
	stored, err := sealed.Read(path)
	if err != nil {
		return quorum.Damaged(path, err)
	}
	store := func(value []byte) error {
		err := sealed.Write(path, value)
		v.stopOnError(err)
		return err
	}
	if err := v.OpenLogIdentity(stored, store); err != nil {
		return quorum.Damaged(path, err)
	}
	return nil
}

func (p *protocol) replicaOptions(v *quorum.Voter) replica.Options {
	config := p.nodeConfig(v.Node.ID)
	config.Admission = nodeAdmission{admission: v.Admission}
	return replica.Options{
		Config:         config,
		ClusterID:      p.settings.ClusterID,
		Dir:            filepath.Join(v.Dir, logDir),
		SegmentBytes:   p.segmentBytes(),
		FetchBytes:     int32(p.fetchBytes),
		RequestTimeout: p.settings.ConnectTimeout(),
		Listener:       v.Network.Listener(quorum.ServiceKafka),
		Dial: func(ctx context.Context, voter int32) (net.Conn, error) {
			return v.Network.Dial(ctx, voter, quorum.ServiceKafka)
		},
		LogIdentity: v.LogIdentity,
		Log:         v.Node.Log,
	}
}

// stopOnError stops the voter for good if err is not nil.
// A voter that could not write, as on a full disk, no longer knows what it holds.
func (v *voter) stopOnError(err error) {
	if err != nil {
		v.Stop(unusable(err))
	}
}

func (v *voter) relayRoleChanges() {
	for {
		_, changed := v.replica.Role.Get()
		v.Changed.Raise()
		select {
		case <-changed:
		case <-v.Lifetime.Done():
			return
		}
	}
}

func (v *voter) LeaderEpoch() uint64 {
	current, _ := v.replica.Role.Get()
	if current.Role != kraft.Leader {
		return 0
	}
	return uint64(current.Epoch)
}

func (v *voter) Extent() quorum.Extent {
	s, _ := v.replica.Status.Get()
	return quorum.Extent{Last: uint64(s.End.Offset), Committed: uint64(s.HighWatermark), Empty: s.End.Offset == 0}
}

func (v *voter) Sync(ctx context.Context) (int64, admission.Point, error) {
	var epoch int32
	err := v.replica.Do(ctx, func(n *kraft.Node) { epoch = n.Status().Epoch })
	if err != nil {
		return 0, admission.Point{}, err
	}
	end, err := v.replica.Disk.Sync()
	v.stopOnError(err)
	return int64(epoch), admissionPoint(end), err
}

func (v *voter) AwaitsLeader() bool {
	current, _ := v.replica.Role.Get()
	return current.Role == kraft.Unattached
}

func (v *voter) StartElection(ctx context.Context) error {
	return v.replica.Do(ctx, (*kraft.Node).StartElection)
}

// TransferLeadership first lets the successor fetch the whole log, without which it could not win.
// It returns once there is a later epoch, so that the successor has heard of the resignation before this voter closes.
func (v *voter) TransferLeadership(ctx context.Context, successor int32) error {
	ctx, cancel := context.WithTimeout(ctx, v.Settings.ConnectTimeout())
	defer cancel()
	epoch := int32(v.LeaderEpoch())
	for {
		var resigned bool
		err := v.replica.Do(ctx, func(n *kraft.Node) { resigned = tryResign(n, epoch, successor) })
		if err != nil {
			return err
		}
		if resigned {
			break
		}
		if !wait.For(ctx, time.Millisecond) {
			return ctx.Err()
		}
	}

	_, err := v.replica.Role.Await(ctx, func(current replica.RoleInEpoch) bool { return current.Epoch > epoch })
	return err
}

// tryResign resigns if the successor has the whole log. It returns true once the node no longer leads the epoch.
func tryResign(n *kraft.Node, epoch, successor int32) bool {
	status := n.Status()
	if status.Role != kraft.Leader || status.Epoch != epoch {
		return true
	}
	for _, p := range n.Progress() {
		if p.ID == successor && p.End == status.End.Offset {
			n.Resign([]int32{successor})
			return true
		}
	}
	return false
}

func (v *voter) NewTerm(common *quorum.Term) backend.Term { return &term{Term: common, voter: v} }

func (v *voter) Close() error {
	if v.replica == nil {
		return nil
	}
	return v.replica.Disk.Close()
}

// nodeAdmission implements kraft.Admission.
type nodeAdmission struct {
	admission *quorum.Admission
}

func (a nodeAdmission) MayFollow(epoch int32) bool {
	return a.admission.State().MayFollow(int64(epoch))
}

func (a nodeAdmission) MayVote(epoch int32, candidateEnd kraft.Point) bool {
	return a.admission.State().MayVote(int64(epoch), admissionPoint(candidateEnd))
}

func admissionPoint(p kraft.Point) admission.Point {
	return admission.Point{Epoch: int64(p.Epoch), Offset: p.Offset}
}
