package nats

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/baseline"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func BenchmarkBaseline(b *testing.B) { baseline.Run(b, Driver(), newBare) }

// bare is NATS's client alone, on the same stream.
type bare struct {
	client *nats.Conn
	js     jetstream.JetStream
	// leader asks the stream's leader, as the older API does unless it is told otherwise.
	leader nats.JetStreamContext
}

func newBare(b *testing.B, c *testcluster.Cluster, addr string, work baseline.Work) baseline.Bare {
	client, err := nats.Connect(addr)
	must(b, err)
	b.Cleanup(client.Close)
	plain := bare{client: client}
	plain.js, err = jetstream.New(client)
	must(b, err)
	plain.leader, err = client.JetStream()
	must(b, err)
	return baseline.NewKV(b, c, baseline.KVClient{Write: plain.write, Get: plain.get, Scan: plain.scan}, work)
}

func bareSubject(key string) string { return "kctl.key." + strings.ReplaceAll(key, "/", ".") }

func (c bare) write(ctx context.Context, ifKey string, ifVersion int64, entries []backend.Entry) (int64, error) {
	id := rand.Text()[:12]
	var message *nats.Msg
	for i, e := range entries {
		message = &nats.Msg{Subject: bareSubject(e.Key), Data: e.Value, Header: nats.Header{}}
		if i == 0 && ifKey != "" {
			message.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, bareSubject(ifKey))
			message.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatInt(ifVersion, 10))
		}
		if len(entries) == 1 {
			break
		}
		message.Header.Set("Nats-Batch-Id", id)
		message.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		if i == len(entries)-1 {
			message.Header.Set("Nats-Batch-Commit", "1")
		} else if err := c.client.PublishMsg(message); err != nil {
			return 0, err
		}
	}

	ack, err := c.js.PublishMsg(ctx, message)
	if err != nil {
		return 0, err
	}
	return int64(ack.Sequence) - int64(len(entries)-1), nil
}

func (c bare) get(ctx context.Context, key string) error {
	if _, err := c.leader.GetLastMsg("kctl", bareSubject(key), nats.Context(ctx)); err != nil {
		return err
	}
	// A safe read also asks a replica, since the leader that answers may be a former one.
	request := fmt.Appendf(nil, `{"multi_last":[%q,%q]}`, bareSubject(key), bareSubject(scratchKey))
	_, err := c.client.RequestWithContext(ctx, "$JS.API.DIRECT.GET.kctl", request)
	return err
}

func (c bare) scan(ctx context.Context, prefix string, _ bool) ([]string, error) {
	replies, err := c.client.SubscribeSync(nats.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = replies.Unsubscribe() }()
	newest, err := c.js.PublishMsg(ctx, tombstone(bareSubject(prefix+markName), markLife))
	if err != nil {
		return nil, err
	}

	var keys []string
	for reached := uint64(0); reached < newest.Sequence; {
		request := fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q,"batch":10000,"max_bytes":%d}`,
			reached+1, bareSubject(prefix+">"), 2<<20)
		if err := c.client.PublishRequest("$JS.API.DIRECT.GET.kctl", replies.Subject, request); err != nil {
			return nil, err
		}
		for {
			message, err := replies.NextMsgWithContext(ctx)
			if err != nil {
				return nil, err
			}
			if message.Header.Get("Status") != "" {
				break
			}
			reached, _ = strconv.ParseUint(message.Header.Get(jetstream.SequenceHeader), 10, 64)
			if message.Header.Get(deletedHeader) == "" {
				keys = append(keys, strings.TrimPrefix(message.Header.Get(jetstream.SubjectHeader), "kctl.key."))
			}
		}
	}
	return keys, nil
}
