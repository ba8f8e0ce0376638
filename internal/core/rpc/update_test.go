package rpc_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
)

// carry sends an update through a stream that ends with an error.
func carry(u metadata.Update, to, self rpc.Envelope, end error) (metadata.Update, error) {
	var frames []*api.Frame
	if err := rpc.SendUpdate(func(f *api.Frame) error { frames = append(frames, f); return nil }, to, u); err != nil {
		return metadata.Update{}, err
	}
	return rpc.ReceiveUpdate(func() (*api.Frame, error) {
		if len(frames) == 0 {
			return nil, end
		}
		f := frames[0]
		frames = frames[1:]
		return f, nil
	}, self)
}

func TestUpdateArrivesAsItWasSent(t *testing.T) {
	from, to := backend.Position{Epoch: 1, Seq: 4}, rpc.Envelope{ClusterID: "c", Incarnation: 7}
	chunks := []metadata.Chunk{{At: backend.Position{Epoch: 1, Seq: 5}, Bytes: []byte("a")}, {At: backend.Position{Epoch: 2, Seq: 6}, Bytes: []byte("b")}}
	for _, sent := range []metadata.Update{{Epoch: 2, From: from}, {Epoch: 2, From: from, Chunks: chunks}, {Epoch: 2, Snapshot: true, Chunks: chunks}} {
		got, err := carry(sent, to, to, io.EOF)
		if diff := cmp.Diff(sent, got); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	}
}

// KAFKA-7235
func TestUpdateForAnotherRunOrClusterIsRefused(t *testing.T) {
	for want, to := range map[string]rpc.Envelope{"another run": {ClusterID: "c", Incarnation: 6}, `cluster "d"`: {ClusterID: "d", Incarnation: 7}} {
		if _, err := carry(metadata.Update{}, to, rpc.Envelope{ClusterID: "c", Incarnation: 7}, io.EOF); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBrokenStreamGivesNoPartOfAnUpdate(t *testing.T) {
	u := metadata.Update{Chunks: []metadata.Chunk{{Bytes: []byte("a")}}}
	if got, err := carry(u, rpc.Envelope{}, rpc.Envelope{}, io.ErrUnexpectedEOF); !errors.Is(err, io.ErrUnexpectedEOF) || len(got.Chunks) > 0 {
		t.Errorf("got %v and %v", got, err)
	}
}
