package wire

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/kraft"
)

// batches returns a batch of one record for each offset in a range.
func batches(epoch int32, from, to int64) []kraft.Batch {
	var all []kraft.Batch
	for offset := from; offset < to; offset++ {
		b := NewBatch([]byte("key"), []byte("value"))
		b.Epoch = epoch
		b.Offset = offset
		Stamp(b)
		all = append(all, b)
	}
	return all
}

// overTheWire encodes a request and its reply to bytes, in the newest version, and decodes them again.
func overTheWire(t *testing.T, a kraft.Answer, e Envelope) (kraft.Answer, Envelope) {
	t.Helper()
	sentRequest := encodeRequest(a.Request, e)
	version := sentRequest.MaxVersion()
	sentRequest.SetVersion(version)
	receivedRequest := kmsg.RequestForKey(sentRequest.Key())
	receivedRequest.SetVersion(version)
	if err := receivedRequest.ReadFrom(sentRequest.AppendTo(nil)); err != nil {
		t.Fatalf("%s cannot be read: %v", a.Request.Kind, err)
	}
	req, envelope := DecodeRequest(receivedRequest)

	sentReply := EncodeAnswer(a, nil)
	sentReply.SetVersion(version)
	receivedReply := sentRequest.ResponseKind()
	if err := receivedReply.ReadFrom(sentReply.AppendTo(nil)); err != nil {
		t.Fatalf("the reply to %s cannot be read: %v", a.Request.Kind, err)
	}
	reply, _, err := decodeReply(receivedReply)
	if err != nil {
		t.Fatalf("the reply to %s cannot be decoded: %v", a.Request.Kind, err)
	}
	return kraft.Answer{Request: req, Reply: reply}, envelope
}

func TestRequestsAndRepliesSurviveTheWire(t *testing.T) {
	last := kraft.Point{Epoch: 3, Offset: 7}
	envelope := Envelope{ClusterID: new("id"), LogID: []byte("log id")}
	for _, a := range []kraft.Answer{
		{
			Request: kraft.Request{Kind: kraft.Vote, To: 2, Last: last, PreVote: true},
			Reply:   kraft.Reply{Granted: true},
		},
		{
			Request: kraft.Request{Kind: kraft.BeginEpoch, To: 2},
			Reply:   kraft.Reply{Code: kraft.FencedEpoch},
		},
		{
			Request: kraft.Request{Kind: kraft.EndEpoch, To: Nobody, Successors: []int32{3, 2}},
		},
		{
			Request: kraft.Request{Kind: kraft.Fetch, To: Nobody, Last: last, HighWatermark: 5, Wait: time.Second},
			Reply:   kraft.Reply{HighWatermark: 6, Batches: batches(4, 7, 9)},
		},
		{
			Request: kraft.Request{Kind: kraft.Fetch, To: Nobody},
			Reply:   kraft.Reply{Diverging: &kraft.Point{}, Snapshot: &last},
		},
		{
			Request: kraft.Request{Kind: kraft.FetchSnapshot, To: Nobody, Last: last, Position: 9},
			Reply:   kraft.Reply{Bytes: []byte("piece"), Size: 14},
		},
	} {
		a.Request.From = 1
		a.Request.Epoch = 4
		a.Reply.Epoch = 5
		a.Reply.Leader = 2
		got, gotEnvelope := overTheWire(t, a, envelope)
		if diff := cmp.Diff(a, got); diff != "" {
			t.Error(diff)
		}
		if diff := cmp.Diff(envelope, gotEnvelope); diff != "" {
			t.Error(diff)
		}
	}
}

func TestBatchThatKafkaCutsShortIsLeftForTheNextFetch(t *testing.T) {
	two := batches(1, 0, 2)
	two[1].Data = two[1].Data[:len(two[1].Data)-1]
	reply, _, err := decodeReply(encodeFetchReply(kraft.Reply{Batches: two}, nil))
	if err != nil || len(reply.Batches) != 1 {
		t.Errorf("got %d batches and %v", len(reply.Batches), err)
	}
}

func TestObserverYieldsOnlyWhatIsCommitted(t *testing.T) {
	o := NewObserver(nil, 1)
	for i, step := range []struct {
		reply   kraft.Reply
		yields  int
		end     int64
		current bool
	}{
		{reply: kraft.Reply{Batches: batches(1, 0, 6), HighWatermark: 2}, yields: 2, end: 6, current: true},
		{reply: kraft.Reply{HighWatermark: 3}, yields: 1, end: 6, current: true},
		{reply: kraft.Reply{Diverging: &kraft.Point{Epoch: 1, Offset: 4}, HighWatermark: 9}, yields: 0, end: 4},
		{reply: kraft.Reply{Batches: batches(2, 4, 5), HighWatermark: 9}, yields: 2, end: 5},
	} {
		update, err := o.accept(step.reply)
		if err != nil {
			t.Fatalf("step %d: %v", i, err)
		}
		if len(update.Batches) != step.yields || o.log.End().Offset != step.end || o.CaughtUp() != step.current {
			t.Fatalf("step %d: got %d batches, a log to %v and CaughtUp %t", i, len(update.Batches), o.log.End(), o.CaughtUp())
		}
	}

	// KAFKA-12460
	if _, err := o.accept(kraft.Reply{Diverging: &kraft.Point{Epoch: 1, Offset: 2}}); err == nil {
		t.Error("the loss of committed records went unnoticed")
	}
}
