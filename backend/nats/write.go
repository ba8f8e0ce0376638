package nats

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/kv"
)

const (
	// deletedHeader marks a tombstone. A key cannot be deleted by a purge, since that takes no condition.
	deletedHeader = "Kctl-Deleted"
	// tombstoneLife is how long the stream keeps one. JetStream counts such times in whole seconds.
	tombstoneLife = "60s"
	// scratchKey has no value that matters. It is written to carry a second condition, or to hear from the leader.
	scratchKey = "scratch"
)

// Apply sends one atomic batch.
func (c *conn) Apply(ctx context.Context, when []kv.Condition, changes []backend.Entry) ([]kv.Version, error) {
	messages := c.messages(when, changes)
	for {
		last, err := c.publish(ctx, messages)
		if err == nil {
			c.hasWritten.Store(true)
			c.see(kv.Version(last))
			return consecutive(last, len(changes)), nil
		}
		if codeOf(err) != codeConditionIsInUse {
			return nil, translate(err)
		}
		// Another write that tested or changed the same key was in flight. Nothing has been stored.
	}
}

// messages has the conditions first, since JetStream refuses one on a subject that the batch has written already.
func (c *conn) messages(when []kv.Condition, changes []backend.Entry) []*nats.Msg {
	var messages []*nats.Msg
	for range len(when) - 1 {
		messages = append(messages, nats.NewMsg(c.subject(scratchKey)))
	}
	for _, change := range changes {
		message := &nats.Msg{Subject: c.subject(change.Key), Data: change.Value, Header: nats.Header{}}
		if change.Value == nil {
			message = tombstone(message.Subject, tombstoneLife)
		}
		messages = append(messages, message)
	}

	// A condition on the whole stream's last sequence would not do. After a rival's write has failed
	// one batch, the number that the next in a pipeline expects can be right again.
	for i, condition := range when {
		header := messages[i].Header
		header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, c.subject(condition.Key))
		header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatInt(int64(condition.Version), 10))
	}
	return messages
}

func tombstone(subject, life string) *nats.Msg {
	return &nats.Msg{Subject: subject, Header: nats.Header{deletedHeader: {"1"}, jetstream.MsgTTLHeader: {life}}}
}

// publish returns the sequence number of the last message. Only that one is answered, for the whole batch.
func (c *conn) publish(ctx context.Context, messages []*nats.Msg) (uint64, error) {
	last := len(messages) - 1
	if last > 0 {
		markAsBatch(messages)
	}
	for _, message := range messages[:last] {
		if err := c.client.PublishMsg(message); err != nil {
			return 0, err
		}
	}
	return c.commit(ctx, messages[last])
}

func markAsBatch(messages []*nats.Msg) {
	id := rand.Text()[:12] // The stream stores it with each message.
	for i, message := range messages {
		message.Header.Set("Nats-Batch-Id", id)
		message.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
	}
	messages[len(messages)-1].Header.Set("Nats-Batch-Commit", "1")
}

func (c *conn) commit(ctx context.Context, last *nats.Msg) (uint64, error) {
	in, err := c.takeInbox()
	if err != nil {
		return 0, err
	}
	defer in.release()
	first, err := in.ask(ctx, last)
	if err != nil {
		return 0, err
	}
	sequence, refusal := parseAck(first)
	if refusal == nil {
		return sequence, nil
	}

	second, err := in.secondOpinion(ctx)
	if second == nil {
		return 0, cmp.Or(err, refusal)
	}
	return parseAck(second)
}

func (c *conn) writeScratch(ctx context.Context) error {
	reply, err := c.client.RequestWithContext(ctx, c.subject(scratchKey), nil)
	if err == nil {
		_, err = parseAck(reply)
	}
	return err
}

func parseAck(reply *nats.Msg) (sequence uint64, err error) {
	var ack struct {
		Sequence uint64              `json:"seq"`
		Error    *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(reply.Data, &ack); err != nil {
		return 0, fmt.Errorf("the answer to a write is not JetStream's: %w", err)
	}
	if ack.Error != nil {
		return 0, ack.Error
	}
	return ack.Sequence, nil
}

// consecutive returns the sequence numbers of a batch's last messages.
func consecutive(last uint64, count int) []kv.Version {
	versions := make([]kv.Version, count)
	for i := range versions {
		versions[i] = kv.Version(last) - kv.Version(count-1-i)
	}
	return versions
}
