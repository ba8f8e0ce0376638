package rpc

import (
	"errors"
	"fmt"
	"io"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// An Envelope says whom an update is for.
type Envelope struct {
	ClusterID string
	// Incarnation is that of the broker process that a push is for. It is 0 in a reply.
	Incarnation uint64
}

// SendUpdate sends an update as one frame for each chunk.
func SendUpdate(send func(*api.Frame) error, to Envelope, u metadata.Update) error {
	chunks := u.Chunks
	if len(chunks) == 0 {
		// An empty update still needs a frame, to carry the controller's epoch.
		chunks = []metadata.Chunk{{At: u.From}}
	}

	for _, c := range chunks {
		frame := &api.Frame{
			ClusterId:       to.ClusterID,
			Incarnation:     to.Incarnation,
			ControllerEpoch: u.Epoch,
			Snapshot:        u.Snapshot,
			From:            api.NewPosition(u.From),
			At:              api.NewPosition(c.At),
			Chunk:           c.Bytes,
		}
		if err := send(frame); err != nil {
			return err
		}
	}
	return nil
}

// ReceiveUpdate reads a stream's frames to its end, and refuses those meant for someone else.
func ReceiveUpdate(receive func() (*api.Frame, error), self Envelope) (metadata.Update, error) {
	var u metadata.Update
	for {
		frame, err := receive()
		switch {
		case errors.Is(err, io.EOF):
			return u, nil
		case err != nil:
			return metadata.Update{}, err
		case frame.ClusterId != self.ClusterID:
			return metadata.Update{}, fmt.Errorf("the metadata is of cluster %q, not %q", frame.ClusterId, self.ClusterID)
		case frame.Incarnation != self.Incarnation:
			return metadata.Update{}, errors.New("the metadata is meant for another run of this broker")
		}

		u.Epoch = frame.ControllerEpoch
		u.Snapshot = frame.Snapshot
		u.From = frame.From.Value()
		if len(frame.Chunk) > 0 {
			u.Chunks = append(u.Chunks, metadata.Chunk{At: frame.At.Value(), Bytes: frame.Chunk})
		}
	}
}
