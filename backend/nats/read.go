package nats

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kctl/kctl/backend/kv"
)

// longestLag is how long the replicas may take to catch up.
const longestLag = time.Second

var errLags = fmt.Errorf("the stream's replicas are over %v behind", longestLag)

// Get asks the stream's leader, since a replica may lag. That answer does not show how much its sender knows,
// unless the message is the newest that has been seen. A replica's does.
func (c *conn) Get(ctx context.Context, key string) (kv.Item, error) {
	began := time.Now()
	item, err := c.askLeader(ctx, key)
	if err == nil && item.Version < c.see(item.Version) {
		resendAfter := max(4*time.Since(began), 5*time.Millisecond)
		item, err = c.askCurrentReplica(ctx, key, resendAfter)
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
func (c *conn) askCurrentReplica(ctx context.Context, key string, resendAfter time.Duration) (kv.Item, error) {
	// Only an answer with some message says how far the replica is, and the scratch key always has one.
	request := fmt.Appendf(nil, `{"multi_last":[%q,%q]}`, c.subject(key), c.subject(scratchKey))
	least := c.see(0)
	for began := time.Now(); time.Since(began) < longestLag; {
		found := kv.Item{Key: key}
		end, err := c.getDirect(ctx, request, resendAfter, func(item kv.Item) {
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

// getDirect has any replica send some messages. It returns the header that ends them, or nil if there are none.
func (c *conn) getDirect(
	ctx context.Context, request []byte, resendAfter time.Duration, visit func(kv.Item),
) (end nats.Header, err error) {
	const timeout = 5 * time.Second // A server that dies in the middle of its answer says nothing.
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	in, err := c.takeInbox()
	if err != nil {
		return nil, err
	}
	defer in.release()

	subject := jetstream.DefaultAPIPrefix + "DIRECT.GET." + c.stream
	message, err := in.askAnyReplica(ctx, &nats.Msg{Subject: subject, Data: request}, resendAfter)
	for previous := "0"; err == nil; message, err = in.next(ctx) {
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
	return nil, err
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
			if strings.HasSuffix(hint.Subject, markName) {
				continue // Otherwise each scan would prompt another.
			}
			if !yield(c.keyOf(hint.Subject), nil) {
				return
			}
		}
	}, nil
}
