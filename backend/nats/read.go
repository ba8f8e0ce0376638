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

// collect reads a range in pages of direct gets. Any replica may answer each, and it may lag.
// So collect reads on until it has what the leader had, and lets a key's later message replace an earlier one.
func (c *conn) collect(ctx context.Context, r kv.Range) (map[string]kv.Item, error) {
	replies, err := c.client.SubscribeSync(c.client.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = replies.Unsubscribe() }()

	s := scan{conn: c, Range: r, replies: replies, items: map[string]kv.Item{}}
	for {
		newest, err := c.Get(ctx, r.Prefix+">")
		if err != nil {
			return nil, err
		}
		for more := true; more; {
			more, err = s.readPage(ctx)
			if err != nil {
				return nil, err
			}
		}
		if s.reached >= newest.Version {
			return s.items, nil
		}
	}
}

type scan struct {
	kv.Range
	conn    *conn
	replies *nats.Subscription
	items   map[string]kv.Item
	reached kv.Version
}

// readPage says whether the replica that answered has more.
func (s *scan) readPage(ctx context.Context) (more bool, err error) {
	const (
		pageMessages = 10_000
		pageBytes    = 2 << 20
		pageTimeout  = 5 * time.Second // A server that dies in the middle of a page says nothing.
	)
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	c := s.conn
	request := fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q,"batch":%d,"max_bytes":%d}`,
		s.reached+1, c.subject(s.Prefix+">"), pageMessages, pageBytes)
	err = c.client.PublishRequest(jetstream.DefaultAPIPrefix+"DIRECT.GET."+c.stream, s.replies.Subject, request)
	if err != nil {
		return false, err
	}

	previous := "0"
	for {
		message, err := s.replies.NextMsgWithContext(ctx)
		if err != nil {
			return false, err
		}
		header := message.Header
		switch status := header.Get("Status"); {
		case status == "404": // There is no such message.
			return false, nil
		case header.Get(jetstream.LastSequenceHeader) != previous:
			return false, fmt.Errorf("a scan has lost a message (%s %s)", status, header.Get("Description"))
		case status == "204": // This is the end of the page.
			return header.Get("Nats-Num-Pending") != "0", nil
		}

		previous = header.Get(jetstream.SequenceHeader)
		sequence, err := strconv.ParseUint(previous, 10, 64)
		if err != nil {
			return false, err
		}
		if s.KeysOnly {
			message.Data = nil
		}
		item := newItem(c.keyOf(header.Get(jetstream.SubjectHeader)), sequence, header, message.Data)
		s.items[item.Key] = item
		s.reached = item.Version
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
