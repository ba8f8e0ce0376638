package wire

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/kraft"
)

func batches(epoch int32, from, to int64) (all []kraft.Batch) {
	for offset := from; offset < to; offset++ {
		b := NewBatch([]byte("key"), []byte("value"))
		b.Epoch, b.Offset = epoch, offset
		Stamp(b)
		all = append(all, b)
	}
	return all
}

func TestRequestsAndRepliesSurviveTheWire(t *testing.T) {
	last, sent := kraft.Point{Epoch: 3, Offset: 7}, Envelope{ClusterID: new("id"), History: []byte("history")}
	for _, a := range []kraft.Answer{
		{Request: kraft.Request{Kind: kraft.Vote, To: 2, Last: last, PreVote: true}, Reply: kraft.Reply{Granted: true}},
		{Request: kraft.Request{Kind: kraft.BeginEpoch, To: 2}, Reply: kraft.Reply{Code: kraft.FencedEpoch}},
		{Request: kraft.Request{Kind: kraft.EndEpoch, To: Nobody, Successors: []int32{3, 2}}},
		{Request: kraft.Request{Kind: kraft.Fetch, To: Nobody, Last: last, HighWatermark: 5, Wait: time.Second}, Reply: kraft.Reply{HighWatermark: 6, Batches: batches(4, 7, 9)}},
		{Request: kraft.Request{Kind: kraft.Fetch, To: Nobody}, Reply: kraft.Reply{Diverging: &kraft.Point{}, Snapshot: &last}},
		{Request: kraft.Request{Kind: kraft.FetchSnapshot, To: Nobody, Last: last, Position: 9}, Reply: kraft.Reply{Bytes: []byte("piece"), Size: 14}},
	} {
		a.Request.From, a.Request.Epoch, a.Reply.Epoch, a.Reply.Leader = 1, 4, 5, 2
		out, answer := encodeRequest(a.Request, sent), EncodeAnswer(a, nil)
		in := kmsg.RequestForKey(out.Key())
		out.SetVersion(out.MaxVersion())
		in.SetVersion(out.MaxVersion())
		answer.SetVersion(out.MaxVersion())
		back := out.ResponseKind()
		if in.ReadFrom(out.AppendTo(nil)) != nil || back.ReadFrom(answer.AppendTo(nil)) != nil {
			t.Fatalf("%s cannot be read", a.Request.Kind)
		}
		req, envelope := DecodeRequest(in)
		reply, _, err := decodeReply(back)
		if diff := cmp.Diff(a, kraft.Answer{Request: req, Reply: reply}) + cmp.Diff(sent, envelope); diff != "" || err != nil {
			t.Error(err, diff)
		}
	}
}

func TestBatchThatKafkaCutsShortIsLeftForTheNextFetch(t *testing.T) {
	two := batches(1, 0, 2)
	two[1].Data = two[1].Data[:len(two[1].Data)-1]
	reply, _, err := decodeReply(EncodeAnswer(kraft.Answer{Request: kraft.Request{Kind: kraft.Fetch}, Reply: kraft.Reply{Batches: two}}, nil))
	if err != nil || len(reply.Batches) != 1 {
		t.Errorf("got %d batches and %v", len(reply.Batches), err)
	}
}

func TestObserverYieldsOnlyWhatIsCommitted(t *testing.T) {
	o := NewObserver(nil, 1)
	for i, step := range []struct {
		reply       kraft.Reply
		yields, end int
	}{
		{kraft.Reply{Batches: batches(1, 0, 6), HighWatermark: 2}, 2, 6},
		{kraft.Reply{HighWatermark: 3}, 1, 6},
		{kraft.Reply{Diverging: &kraft.Point{Epoch: 1, Offset: 4}, HighWatermark: 9}, 0, 4},
		{kraft.Reply{Batches: batches(2, 4, 5), HighWatermark: 9}, 2, 5},
	} {
		if u, err := o.accept(step.reply); err != nil || len(u.Batches) != step.yields || int(o.log.End().Offset) != step.end || o.Current() != (i < 2) {
			t.Fatalf("step %d: got %d batches and %v, with a log to %v", i, len(u.Batches), err, o.log.End())
		}
	}
	// KAFKA-12460
	if _, err := o.accept(kraft.Reply{Diverging: &kraft.Point{Epoch: 1, Offset: 2}}); err == nil {
		t.Error("the loss of committed records went unnoticed")
	}
}
