package nats

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kctl/kctl/backend/kv"
)

// Get asks the stream's leader. A direct get is quicker, but any replica may answer that, from old data.
// The request is made by hand, since the client's own first reads the stream's configuration.
func (c *conn) Get(ctx context.Context, key string) (kv.Item, error) {
	request := fmt.Appendf(nil, `{"last_by_subj":%q}`, c.subject(key))
	reply, err := c.client.RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+c.stream, request)
	if err != nil {
		return kv.Item{}, translate(err)
	}
	var answer struct {
		Error   *jetstream.APIError `json:"error"`
		Message struct {
			Sequence uint64 `json:"seq"`
			Header   []byte `json:"hdrs"`
			Data     []byte `json:"data"`
		} `json:"message"`
	}
	if err := json.Unmarshal(reply.Data, &answer); err != nil {
		return kv.Item{}, fmt.Errorf("the answer to a read is not JetStream's: %w", err)
	}
	if answer.Error != nil && answer.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound {
		return kv.Item{}, translate(answer.Error)
	}

	message := answer.Message
	if message.Sequence == 0 {
		return kv.Item{Key: key}, nil
	}
	header, _ := nats.DecodeHeadersMsg(message.Header) // It fails if there are none.
	return newItem(key, message.Sequence, header, message.Data), nil
}

// newItem gives a deleted key the version of its tombstone, which is what a condition must expect.
func newItem(key string, sequence uint64, header nats.Header, data []byte) kv.Item {
	item := kv.Item{Key: key, Value: data, Version: kv.Version(sequence)}
	if header.Get(deletedHeader) != "" {
		item.Value = nil
	} else if data == nil {
		item.Value = []byte{}
	}
	return item
}

func (c *conn) Scan(ctx context.Context, r kv.Range) iter.Seq2[kv.Item, error] {
	return func(yield func(kv.Item, error) bool) {
		items, err := c.collect(ctx, r)
		if err != nil {
			yield(kv.Item{}, translate(err))
			return
		}
		for _, item := range items {
			if item.Value != nil && !yield(item, nil) {
				return
			}
		}
	}
}

// collect reads a range through a consumer. That may be placed on a replica that lags, so it reads on until it has
// what the leader had, and lets a later message of a key replace an earlier one.
func (c *conn) collect(ctx context.Context, r kv.Range) (map[string]kv.Item, error) {
	newest, err := c.Get(ctx, r.Prefix+">")
	if err != nil || newest.Version == 0 {
		return nil, err
	}
	consumer, err := c.js.CreateConsumer(ctx, c.stream, jetstream.ConsumerConfig{
		FilterSubject:     c.subject(r.Prefix + ">"),
		HeadersOnly:       r.KeysOnly,
		AckPolicy:         jetstream.AckNonePolicy,
		Replicas:          1,
		MemoryStorage:     true,
		InactiveThreshold: silenceLimit,
	})
	if err != nil {
		return nil, err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(4<<20), jetstream.PullHeartbeat(silenceLimit/2))
	if err != nil {
		return nil, err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	return c.readThrough(messages, newest.Version)
}

// silenceLimit is how long a consumer may deliver nothing, and how long the server keeps one that is not used.
const silenceLimit = 2 * time.Second

func (c *conn) readThrough(messages jetstream.MessagesContext, newest kv.Version) (map[string]kv.Item, error) {
	// The newest message may be a tombstone that expires before it is delivered.
	watchdog := time.AfterFunc(silenceLimit, messages.Stop)
	defer watchdog.Stop()

	items := map[string]kv.Item{}
	for delivered := uint64(1); ; delivered++ {
		message, err := messages.Next()
		if err != nil {
			return nil, fmt.Errorf("a scan broke off: %w", err)
		}
		watchdog.Reset(silenceLimit)
		about, err := message.Metadata()
		if err != nil {
			return nil, err
		}
		if about.Sequence.Consumer != delivered {
			return nil, fmt.Errorf("a scan has lost its message %d", delivered)
		}

		item := newItem(c.keyOf(message.Subject()), about.Sequence.Stream, message.Headers(), message.Data())
		items[item.Key] = item
		if item.Version >= newest && about.NumPending == 0 {
			return items, nil
		}
	}
}

// Watch hears what the stream republishes once it has stored it.
func (c *conn) Watch(ctx context.Context) (iter.Seq2[string, error], error) {
	hints, err := c.client.SubscribeSync(c.hintSubject(kv.Watched + ">"))
	if err != nil {
		return nil, err
	}
	// The server has the subscription before any later request of this connection.
	return func(yield func(string, error) bool) {
		for {
			hint, err := hints.NextMsgWithContext(ctx)
			if err != nil {
				yield("", err)
				return
			}
			if !yield(c.keyOf(hint.Subject), nil) {
				return
			}
		}
	}, nil
}
