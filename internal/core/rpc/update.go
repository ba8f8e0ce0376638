package rpc

import (
	"errors"
	"fmt"
	"io"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// An Envelope says whom an update is for.
type Envelope struct {
	ClusterID   string
	Incarnation uint64 // of the broker process, in a push
}

// SendUpdate sends an update as a frame for each chunk.
func SendUpdate(send func(*api.Frame) error, to Envelope, u metadata.Update) error {
	chunks := u.Chunks
	if len(chunks) == 0 {
		chunks = []metadata.Chunk{{At: u.From}}
	}
	for _, c := range chunks {
		err := send(&api.Frame{
			ClusterId: to.ClusterID, Incarnation: to.Incarnation, ControllerEpoch: u.Epoch,
			Snapshot: u.Snapshot, From: api.NewPosition(u.From), At: api.NewPosition(c.At), Chunk: c.Bytes,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ReceiveUpdate reads a stream's frames to its end, and refuses those meant for someone else.
func ReceiveUpdate(receive func() (*api.Frame, error), self Envelope) (metadata.Update, error) {
	var u metadata.Update
	for {
		f, err := receive()
		switch {
		case errors.Is(err, io.EOF):
			return u, nil
		case err != nil:
			return metadata.Update{}, err
		case f.ClusterId != self.ClusterID:
			return metadata.Update{}, fmt.Errorf("the metadata is of cluster %q, not %q", f.ClusterId, self.ClusterID)
		case f.Incarnation != self.Incarnation:
			return metadata.Update{}, errors.New("the metadata is meant for another run of this broker")
		}
		u.Epoch, u.Snapshot, u.From = f.ControllerEpoch, f.Snapshot, f.From.Value()
		if len(f.Chunk) > 0 {
			u.Chunks = append(u.Chunks, metadata.Chunk{At: f.At.Value(), Bytes: f.Chunk})
		}
	}
}

// Summarize describes an image in a status reply.
func Summarize(state *metadata.State, req *api.StatusRequest) (s *api.ImageStatus) {
	state.Read(func(img *metadata.Image, at backend.Position) {
		tally := img.Tally()
		s = &api.ImageStatus{
			Position: api.NewPosition(at), Topics: int64(img.TopicCount()), Partitions: int64(tally.Partitions),
			Offline: int64(tally.Offline), UnderReplicated: int64(tally.UnderReplicated),
			Imbalanced: int64(tally.Imbalanced), Reassigning: int64(tally.Reassigning), Unsettled: img.Unsettled(),
		}
		if req.Digest {
			s.Digest = img.Digest()
		}
		var loads map[metadata.BrokerID]metadata.Load
		if req.Loads {
			loads = img.Loads()
		}
		for _, b := range img.Brokers() {
			s.Brokers = append(s.Brokers, &api.BrokerSummary{
				Id: b.ID, Epoch: b.Epoch, State: b.State(), Rack: b.Rack,
				Leaderships: int64(loads[b.ID].Leaderships), Replicas: int64(loads[b.ID].Replicas),
			})
		}
	})
	return s
}
