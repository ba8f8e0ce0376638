package kafkaport

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

func (f fixture) client(t *testing.T, opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(f.addr), kgo.RequestTimeoutOverhead(longTimeout))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func requireCode(t *testing.T, got error, want *kerr.Error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %s", got, want.Message)
	}
}

func TestOldAndNewClientsAdministerTopics(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{
		"1.1":    kversion.V1_1_0(),
		"2.4":    kversion.V2_4_0(),
		"latest": kversion.Stable(),
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			f := serve(t, Options{})
			admin := kadm.NewClient(f.client(t, kgo.MaxVersions(versions)))

			_, err := admin.CreateTopic(ctx, 2, 3, map[string]*string{"retention.ms": new("5")}, "a")
			must(t, err)
			_, err = admin.CreateTopic(ctx, 2, 3, nil, "a")
			requireCode(t, err, kerr.TopicAlreadyExists)

			grown, err := admin.UpdatePartitions(ctx, 3, "a")
			must(t, err)
			must(t, grown.Error())
			topics, err := admin.ListTopics(ctx)
			must(t, err)
			equal(t, fmt.Sprint(topics.Names(), len(topics["a"].Partitions), len(topics["a"].Partitions[2].ISR)), "[a] 3 3")

			_, err = admin.AlterTopicConfigsState(ctx, []kadm.AlterConfig{{Name: "segment.ms", Value: new("9")}}, "a")
			must(t, err)
			equal(t, ownConfigs(t, admin), "segment.ms=9")

			_, err = admin.DeleteTopic(ctx, "a")
			must(t, err)
			_, err = admin.DeleteTopic(ctx, "a")
			requireCode(t, err, kerr.UnknownTopicOrPartition)
		})
	}
}

func ownConfigs(t *testing.T, admin *kadm.Client) string {
	resources, err := admin.DescribeTopicConfigs(t.Context(), "a")
	must(t, err)
	var own []string
	for _, c := range resources[0].Configs {
		if c.Source == kmsg.ConfigSourceDynamicTopicConfig {
			own = append(own, c.Key+"="+c.MaybeValue())
		}
	}
	return strings.Join(own, " ")
}

func TestConfigsAreEditedOneByOne(t *testing.T) {
	f := serve(t, Options{})
	f.controller.create(t, "a", 1)
	admin := kadm.NewClient(f.client(t))
	alter := func(op kadm.IncrementalOp, name, value string) {
		t.Helper()
		results, err := admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Op: op, Name: name, Value: &value}}, "a")
		must(t, err)
		must(t, results[0].Err)
	}

	alter(kadm.AppendConfig, "cleanup.policy", "compact,delete")
	equal(t, ownConfigs(t, admin), "cleanup.policy=delete,compact")
	alter(kadm.SetConfig, "retention.ms", "5")
	equal(t, ownConfigs(t, admin), "cleanup.policy=delete,compact retention.ms=5")
	alter(kadm.SubtractConfig, "cleanup.policy", "delete")
	equal(t, ownConfigs(t, admin), "cleanup.policy=compact retention.ms=5")
	alter(kadm.DeleteConfig, "cleanup.policy", "")
	equal(t, ownConfigs(t, admin), "retention.ms=5")
}

func TestABrokerTakesThrottlesAndNoOtherConfig(t *testing.T) {
	admin := kadm.NewClient(serve(t, Options{}).client(t))
	set := func(key string) error {
		results, err := admin.AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{{Name: key, Value: new("1")}}, 1)
		must(t, err)
		return results[0].Err
	}
	must(t, set("leader.replication.throttled.rate"))
	requireCode(t, set("num.io.threads"), kerr.InvalidConfig)
}

func TestMovesAreListedAndCancelledAndLeadersElected(t *testing.T) {
	ctx := t.Context()
	f := serve(t, Options{})
	f.controller.create(t, "a", 2)
	admin := kadm.NewClient(f.client(t))

	moved, err := admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{"a": {0: {3}, 1: {2, 1}}})
	must(t, err)
	must(t, moved.Error())
	listed, err := admin.ListPartitionReassignments(ctx, kadm.TopicsSet{"a": {0: {}, 1: {}}})
	must(t, err)
	equal(t, fmt.Sprint(listed.Sorted()), "[{a 0 [3 1 2] [3] [1 2]}]")

	moved, err = admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{"a": {0: nil, 1: nil}})
	must(t, err)
	must(t, moved["a"][0].Err)
	requireCode(t, moved["a"][1].Err, kerr.NoReassignmentInProgress)

	elected, err := admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, kadm.TopicsSet{"a": {0: {}, 1: {}}})
	must(t, err)
	must(t, elected["a"][1].Err)
	requireCode(t, elected["a"][0].Err, kerr.ElectionNotNeeded)
}

func TestAnEmptyListMeansAllTopicsOnlyInVersionZero(t *testing.T) {
	f := serve(t, Options{})
	f.controller.create(t, "a", 1)
	conn := f.dial(t)
	expect := func(what string, version int16, asked []kmsg.MetadataRequestTopic, want int) {
		t.Helper()
		resp := ask[*kmsg.MetadataResponse](t, conn, &kmsg.MetadataRequest{Topics: asked}, version)
		if len(resp.Topics) != want {
			t.Errorf("%s in version %d gives %d topics, want %d", what, version, len(resp.Topics), want)
		}
	}

	expect("an empty list", 0, []kmsg.MetadataRequestTopic{}, 1)
	expect("an empty list", 1, []kmsg.MetadataRequestTopic{}, 0)
	expect("null", 1, nil, 1)
	expect("a repeated name", 1, slices.Repeat([]kmsg.MetadataRequestTopic{{Topic: new("a")}}, 100), 1)
}

func TestFencedBrokersAreOfflineAndNeverTheController(t *testing.T) {
	f := serve(t, Options{})
	f.controller.create(t, "a", 1)
	conn := f.dial(t)
	describe := func() string {
		resp := ask[*kmsg.MetadataResponse](t, conn, kmsg.NewPtrMetadataRequest(), 12)
		p := resp.Topics[0].Partitions[0]
		return fmt.Sprintf("brokers=%d controller=%d leader=%d isr=%v offline=%v code=%d",
			len(resp.Brokers), resp.ControllerID, p.Leader, p.ISR, p.OfflineReplicas, p.ErrorCode)
	}
	equal(t, describe(), "brokers=3 controller=2 leader=1 isr=[1 2] offline=[] code=0")
	f.controller.expire(2)
	equal(t, describe(), "brokers=2 controller=1 leader=1 isr=[1] offline=[2] code=0")
	f.controller.expire(1)
	equal(t, describe(), "brokers=1 controller=3 leader=-1 isr=[1] offline=[1 2] code=5")

	req := &kmsg.DescribeClusterRequest{EndpointType: brokerEndpoints, IncludeFencedBrokers: true}
	cluster := ask[*kmsg.DescribeClusterResponse](t, conn, req, 2)
	equal(t, fmt.Sprint(len(cluster.Brokers), cluster.Brokers[0].IsFenced, cluster.ControllerID), "3 true 3")
}

func TestPagesHoldEachPartitionOnce(t *testing.T) {
	f := serve(t, Options{})
	f.controller.create(t, "b", 3)
	f.controller.create(t, "a", 2)
	f.controller.create(t, "c", 1)
	conn := f.dial(t)

	const total = 6
	for limit := 1; limit <= total+1; limit++ {
		partitions, pages := readAllPages(t, conn, limit)
		equal(t, fmt.Sprint(partitions), "[a0 a1 b0 b1 b2 c0]")
		if want := (total + limit - 1) / limit; pages != want {
			t.Errorf("there are %d pages of %d partitions, want %d", pages, limit, want)
		}
	}
}

func readAllPages(t *testing.T, conn net.Conn, limit int) (partitions []string, pages int) {
	req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: int32(limit)}
	for {
		resp := ask[*kmsg.DescribeTopicPartitionsResponse](t, conn, req, 0)
		pages++
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				partitions = append(partitions, fmt.Sprint(*topic.Topic, p.Partition))
			}
		}
		if resp.NextCursor == nil {
			return partitions, pages
		}
		req.Cursor = (*kmsg.DescribeTopicPartitionsRequestCursor)(resp.NextCursor)
	}
}

func createRequest(timeout time.Duration, names ...string) *kmsg.CreateTopicsRequest {
	req := &kmsg.CreateTopicsRequest{TimeoutMillis: int32(timeout.Milliseconds())}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 1, ReplicationFactor: 1})
	}
	return req
}

func TestEachTopicOfARequestGetsItsOwnResult(t *testing.T) {
	conn := serve(t, Options{}).dial(t)
	var codes []int16
	req := createRequest(longTimeout, "twice", "fine", "twice", "\xff", strings.Repeat("x", 32767))
	for _, topic := range ask[*kmsg.CreateTopicsResponse](t, conn, req, 3).Topics {
		codes = append(codes, topic.ErrorCode)
	}
	equal(t, fmt.Sprint(codes), "[42 0 17 17]")
}

func TestAReplyWaitsForTheViewButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, c := newServer("a:1", Options{})
		conn, _ := pipeTo(t, s)
		create := func(name string) string {
			began := time.Now()
			resp := ask[*kmsg.CreateTopicsResponse](t, conn, createRequest(time.Minute, name), 7)
			return fmt.Sprint(resp.Topics[0].ErrorCode, " after ", time.Since(began))
		}
		c.holdView()
		equal(t, create("a"), "0 after 5s")
		time.AfterFunc(time.Second, c.releaseView)
		equal(t, create("b"), "0 after 1s")
	})
}

func TestATopicThatTheViewLacksCanBeDeletedByName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, c := newServer("a:1", Options{})
		c.holdView()
		c.create(t, "a", 1)
		conn, _ := pipeTo(t, s)
		resp := ask[*kmsg.DeleteTopicsResponse](t, conn, &kmsg.DeleteTopicsRequest{TopicNames: []string{"a", "b"}}, 3)
		equal(t, fmt.Sprint(resp.Topics[0].ErrorCode, resp.Topics[1].ErrorCode), "0 3")
	})
}

func TestWithNoControllerChangesTimeOutAndReadsGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, c := newServer("a:1", Options{})
		c.create(t, "a", 1)
		c.vanish()
		conn, _ := pipeTo(t, s)
		began := time.Now()
		created := ask[*kmsg.CreateTopicsResponse](t, conn, createRequest(3*time.Second, "b"), 7)
		equal(t, fmt.Sprint(created.Topics[0].ErrorCode, " after ", time.Since(began)), "7 after 3s")

		deleted := ask[*kmsg.DeleteTopicsResponse](t, conn, &kmsg.DeleteTopicsRequest{TopicNames: []string{"a"}}, 3)
		elected := ask[*kmsg.ElectLeadersResponse](t, conn, kmsg.NewPtrElectLeadersRequest(), 2)
		quorum := ask[*kmsg.DescribeQuorumResponse](t, conn, quorumRequest(), 2)
		for _, code := range []int16{deleted.Topics[0].ErrorCode, elected.ErrorCode, quorum.ErrorCode} {
			requireCode(t, kerr.ErrorForCode(code), kerr.RequestTimedOut)
		}

		listed := ask[*kmsg.MetadataResponse](t, conn, kmsg.NewPtrMetadataRequest(), 12)
		equal(t, *listed.Topics[0].Topic, "a")
	})
}

func quorumRequest() *kmsg.DescribeQuorumRequest {
	return &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic:      metadataTopic,
		Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: 0}},
	}}}
}

func TestTheQuorumShowsWhoIsBehindAndWhoIsSilent(t *testing.T) {
	resp := ask[*kmsg.DescribeQuorumResponse](t, serve(t, Options{}).dial(t), quorumRequest(), 2)
	quorum := resp.Topics[0].Partitions[0]
	var offsets []string
	for _, node := range slices.Concat(quorum.CurrentVoters, quorum.Observers) {
		offsets = append(offsets, fmt.Sprint(node.ReplicaID, "@", node.LogEndOffset))
	}
	equal(t, fmt.Sprint(quorum.LeaderID, quorum.LeaderEpoch, quorum.HighWatermark), "9001 2 7")
	equal(t, fmt.Sprint(offsets), "[9001@7 9002@0 9003@-1 1@7 2@5]")
}

func TestAProducerAndAConsumerAreRefused(t *testing.T) {
	f := serve(t, Options{})
	f.controller.create(t, "a", 1)

	produced := f.client(t).ProduceSync(t.Context(), &kgo.Record{Topic: "a"})
	requireCode(t, produced.FirstErr(), kerr.PolicyViolation)

	fetched := f.client(t, kgo.ConsumeTopics("a")).PollFetches(t.Context())
	requireCode(t, fetched.Err(), kerr.TopicAuthorizationFailed)
}
