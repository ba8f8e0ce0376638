package nats

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kctl/kctl/backend/kv"
)

// longestLag is how long a replica may take to catch up. A server prefers its own replica, so only another
// connection gets away from one that hangs.
const longestLag = time.Second

var errLags = fmt.Errorf("its replica of the stream is over %v behind", longestLag)

// Get asks the stream's leader, since a replica may lag. That answer does not show how much its sender knows,
// unless the message is the newest that has been seen. A replica's does.
func (c *conn) Get(ctx context.Context, key string) (kv.Item, error) {
	item, err := c.askLeader(ctx, key)
	if err == nil && item.Version < c.see(item.Version) {
		item, err = c.askCurrentReplica(ctx, key)
	}
	return item, translate(err)
}

// askLeader makes its request by hand, since the client's own first reads the stream's configuration.
func (c *conn) askLeader(ctx context.Context, key string) (kv.Item, error) {
	request := fmt.Appendf(nil, `{"last_by_subj":%q}`, c.subject(key))
	reply, err := c.client.RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+c.stream, request)
	if err != nil {
		return kv.Item{}, err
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
		return kv.Item{}, answer.Error
	}

	message := answer.Message
	if message.Sequence == 0 {
		return kv.Item{Key: key}, nil
	}
	header, _ := nats.DecodeHeadersMsg(message.Header) // It fails if there are none.
	return newItem(key, message.Sequence, header, message.Data), nil
}

// askCurrentReplica reads a key from a replica that has all that this connection has seen.
func (c *conn) askCurrentReplica(ctx context.Context, key string) (kv.Item, error) {
	// Only an answer with some message says how far the replica is, and the scratch key always has one.
	request := fmt.Appendf(nil, `{"multi_last":[%q,%q]}`, c.subject(key), c.subject(scratchKey))
	least := c.see(0)
	for began := time.Now(); time.Since(began) < longestLag; {
		found := kv.Item{Key: key}
		end, err := c.getDirect(ctx, request, func(item kv.Item) {
			if item.Key == key {
				found = item
			}
		})
		if err != nil {
			return kv.Item{}, err
		}
		reached, _ := strconv.ParseInt(end.Get("Nats-UpTo-Sequence"), 10, 64)
		if kv.Version(reached) >= least {
			c.see(kv.Version(reached))
			return found, nil
		}
	}
	return kv.Item{}, errLags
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

// collect reads a range in pages of direct gets. Any replica may answer each, and it may lag.
// So collect reads on until it has what the leader had, and lets a key's later message replace an earlier one.
func (c *conn) collect(ctx context.Context, r kv.Range) (map[string]kv.Item, error) {
	const (
		pageMessages = 10_000
		pageBytes    = 2 << 20
	)
	// A page does not say how far its replica is. This waits for the nearest, in case the leader is a former one.
	if _, err := c.askCurrentReplica(ctx, scratchKey); err != nil {
		return nil, err
	}
	newest, err := c.askLeader(ctx, r.Prefix+">")
	if err != nil {
		return nil, err
	}

	items := map[string]kv.Item{}
	var reached kv.Version
	lastProgress := time.Now()
	for time.Since(lastProgress) < longestLag {
		request := fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q,"batch":%d,"max_bytes":%d}`,
			reached+1, c.subject(r.Prefix+">"), pageMessages, pageBytes)
		before := reached
		end, err := c.getDirect(ctx, request, func(item kv.Item) {
			if r.KeysOnly && item.Value != nil {
				item.Value = []byte{}
			}
			items[item.Key] = item
			reached = item.Version
		})
		if err != nil {
			return nil, err
		}
		hasMore := end != nil && end.Get("Nats-Num-Pending") != "0"
		if !hasMore && reached >= newest.Version {
			c.see(reached)
			return items, nil
		}
		if reached > before {
			lastProgress = time.Now()
		}
	}
	return nil, errLags
}

// getDirect has any replica send some messages. It returns the header that ends them, or nil if there are none.
func (c *conn) getDirect(ctx context.Context, request []byte, visit func(kv.Item)) (end nats.Header, err error) {
	const timeout = 5 * time.Second // A server that dies in the middle of its answer says nothing.
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	replies, err := c.send(&nats.Msg{Subject: jetstream.DefaultAPIPrefix + "DIRECT.GET." + c.stream, Data: request})
	if err != nil {
		return nil, err
	}
	defer c.release(replies)

	previous := "0"
	for {
		message, err := replies.next(ctx)
		if err != nil {
			return nil, err
		}
		header := message.Header
		switch status := header.Get("Status"); {
		case status == "404": // There is no such message.
			return nil, nil
		case header.Get(jetstream.LastSequenceHeader) != previous:
			return nil, fmt.Errorf("a read has lost a message (%s %s)", status, header.Get("Description"))
		case status == "204":
			return header, nil
		}

		previous = header.Get(jetstream.SequenceHeader)
		sequence, err := strconv.ParseUint(previous, 10, 64)
		if err != nil {
			return nil, err
		}
		visit(newItem(c.keyOf(header.Get(jetstream.SubjectHeader)), sequence, header, message.Data))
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
