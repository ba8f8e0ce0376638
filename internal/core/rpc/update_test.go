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

// A stream holds the frames that were sent, and gives an error after the last.
type stream struct {
	frames []*api.Frame
	end    error
}

func (s *stream) send(f *api.Frame) error {
	s.frames = append(s.frames, f)
	return nil
}

func (s *stream) receive() (*api.Frame, error) {
	if len(s.frames) == 0 {
		return nil, s.end
	}
	f := s.frames[0]
	s.frames = s.frames[1:]
	return f, nil
}

func streamOf(t *testing.T, to rpc.Envelope, u metadata.Update) *stream {
	s := &stream{end: io.EOF}
	if err := rpc.SendUpdate(s.send, to, u); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestUpdateArrivesAsItWasSent(t *testing.T) {
	to := rpc.Envelope{ClusterID: "c", Incarnation: 7}
	from := backend.Position{Epoch: 1, Seq: 4}
	chunks := []metadata.Chunk{
		{At: backend.Position{Epoch: 1, Seq: 5}, Bytes: []byte("a")},
		{At: backend.Position{Epoch: 2, Seq: 6}, Bytes: []byte("b")},
	}
	for _, sent := range []metadata.Update{
		{Epoch: 2, From: from},
		{Epoch: 2, From: from, Chunks: chunks},
		{Epoch: 2, Snapshot: true, Chunks: chunks},
	} {
		got, err := rpc.ReceiveUpdate(streamOf(t, to, sent).receive, to)
		if diff := cmp.Diff(sent, got); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	}
}

// KAFKA-7235
func TestUpdateForAnotherRunOrClusterIsRefused(t *testing.T) {
	self := rpc.Envelope{ClusterID: "c", Incarnation: 7}
	for want, to := range map[string]rpc.Envelope{
		"another run": {ClusterID: "c", Incarnation: 6},
		`cluster "d"`: {ClusterID: "d", Incarnation: 7},
	} {
		_, err := rpc.ReceiveUpdate(streamOf(t, to, metadata.Update{}).receive, self)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBrokenStreamGivesNoPartOfAnUpdate(t *testing.T) {
	s := streamOf(t, rpc.Envelope{}, metadata.Update{Chunks: []metadata.Chunk{{Bytes: []byte("a")}}})
	s.end = io.ErrUnexpectedEOF

	got, err := rpc.ReceiveUpdate(s.receive, rpc.Envelope{})
	if !errors.Is(err, io.ErrUnexpectedEOF) || len(got.Chunks) > 0 {
		t.Errorf("got %v and %v", got, err)
	}
}
