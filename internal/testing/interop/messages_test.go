package interop_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kctl/kctl/internal/testing/need"
)

// Each client may retry for as long as it likes, so it ends only if it takes kctl's error as final.
func TestProducersAndConsumersGetAFinalError(t *testing.T) {
	need.Slow(t)
	t.Parallel()
	const reason = "kctl stores no messages"
	c := startKctl(t, "raft", 1, 1)
	addr := kafkaAddr(c, 1)
	kctlSide(t, c).do(t, create(topic("orders", "1")))

	t.Run("Java", func(t *testing.T) {
		producer := kafkaTool(t, producerTool, addr)
		producer.stdin = "x\n"
		producer.run(t, "--topic", "orders", "--sync").fails("PolicyViolationException", reason)
		consumer := kafkaTool(t, consumerTool, addr)
		consumer.run(t, "--topic", "orders").says("GroupAuthorizationException")
		consumer.run(t, "--topic", "orders", "--partition", "0", "--offset", "0").says("AuthorizationException")
	})
	t.Run("kcat", func(t *testing.T) {
		kcat := kcat(t, addr)
		kcat.stdin = "x\n"
		kcat.run(t, "-P", "-t", "orders").fails("Policy violation")
		kcat.run(t, "-C", "-t", "orders").fails("Topic authorization failed")
		kcat.run(t, "-C", "-t", "orders", "-o", "0").fails("Topic authorization failed")
		kcat.run(t, "-G", "g", "orders").fails(reason)
	})
	t.Run("kafka-python", func(t *testing.T) {
		kafkaPython(t, addr).run(t, "messages", "orders").succeeds(
			"produce: PolicyViolationError",
			"consume: TopicAuthorizationFailedError",
			"consume in a group: GroupAuthorizationFailedError",
			"consume from an offset: TopicAuthorizationFailedError")
	})
	t.Run("kgo", func(t *testing.T) {
		ctx := withTimeout(t)
		producer := newClient(t, addr)
		requireCode(t, producer.ProduceSync(ctx, &kgo.Record{Topic: "orders"}).FirstErr(), kerr.PolicyViolation)

		transactional := newClient(t, addr, kgo.TransactionalID("tx"))
		requireCode(t, transactional.BeginTransaction(), kerr.TransactionalIDAuthorizationFailed)

		consumer := newClient(t, addr, kgo.ConsumeTopics("orders"))
		requireCode(t, consumer.PollFetches(ctx).Err(), kerr.TopicAuthorizationFailed)

		groupMember := newClient(t, addr, kgo.ConsumeTopics("orders"), kgo.ConsumerGroup("g"))
		requireCode(t, groupMember.PollFetches(ctx).Err(), kerr.GroupAuthorizationFailed)
	})
}
