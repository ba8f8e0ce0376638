package interop_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/testing/need"
)

// A clientTest is one cluster that all the clients use in turn.
// The four partitions of its topic "orders" have the replicas 3:1, 1:2, 3:2 and 1:2.
type clientTest struct {
	*side
	cluster *own.Cluster
	addr    string
}

func TestStockClients(t *testing.T) {
	need.Slow(t)
	need.Kafka(t)
	need.Kcat(t)
	need.KafkaPython(t)
	t.Parallel()
	// One ZooKeeper server is enough here, and spares two JVMs.
	quorums := map[string]int{"zk": 1, "etcd": 3, "raft": 3}
	for target, quorum := range quorums {
		t.Run(target, func(t *testing.T) {
			need.Backend(t, target)
			t.Parallel()
			c := startKctl(t, target, quorum, 3)
			s := clientTest{side: kctlSide(t, c), cluster: c, addr: kafkaAddr(c, 1)}
			s.do(t, create(topic("orders", "3:1,1:2,3:2,1:2")))

			t.Run("kcat lists", s.kcatLists)
			t.Run("kadm administers topics", s.kadmAdministers)
			t.Run("kafka-python administers topics", s.pythonAdministers)
			t.Run("the topic tool administers topics", s.toolAdministers)
			t.Run("the quorum tool describes the controllers", s.toolDescribesQuorum)

			s.do(t, crash(3))
			t.Run("all see leaders leave a dead broker", s.allSeeLeadersMove)
			t.Run("the reassignment tool moves and cancels", s.toolReassigns)
			t.Run("kadm moves and cancels", s.kadmReassigns)

			s.do(t, start(3))
			t.Run("the election tool and kadm bring leaders back", s.bothElect)
			t.Run("a change waits for the next controller", s.changeOutlastsController)
		})
	}
}

func (s clientTest) admin(t *testing.T) *kadm.Client { return kadm.NewClient(newClient(t, s.addr)) }

func (s clientTest) kcatLists(t *testing.T) {
	kcat(t, s.addr).run(t, "-L").succeeds(
		" 3 brokers:",
		"broker 1 at "+s.addr+" (controller)",
		"broker 3 at "+s.addrs[3],
		`topic "orders" with 4 partitions:`,
		"partition 0, leader 3, replicas: 3,1, isrs: 3,1")
	kcat(t, s.addrs[2]).run(t, "-L", "-t", "missing").succeeds("Unknown topic or partition")
}

func requireCode(t *testing.T, got error, want *kerr.Error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want.Message)
	}
}

func (s clientTest) kadmAdministers(t *testing.T) {
	ctx := withTimeout(t)
	admin := s.admin(t)
	created, err := admin.CreateTopic(ctx, 2, 3, map[string]*string{"retention.ms": new("5")}, "go")
	must(t, err)
	_, err = admin.CreateTopic(ctx, 2, 3, nil, "go")
	requireCode(t, err, kerr.TopicAlreadyExists)

	grown, err := admin.UpdatePartitions(ctx, 5, "go")
	must(t, errors.Join(err, grown.Error()))
	grown, err = admin.UpdatePartitions(ctx, 4, "go")
	requireCode(t, errors.Join(err, grown.Error()), kerr.InvalidPartitions)
	s.settle(t)

	addCompaction := kadm.AlterConfig{Op: kadm.AppendConfig, Name: "cleanup.policy", Value: new("compact")}
	_, err = admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{addCompaction}, "go")
	must(t, err)
	s.settle(t)

	topics, err := admin.ListTopics(ctx)
	must(t, err)
	got := topics["go"]
	if got.ID != created.ID || len(got.Partitions) != 5 || len(got.Partitions[4].ISR) != 3 {
		t.Errorf("created %+v, and listed %+v", created, got)
	}

	configs, err := admin.DescribeTopicConfigs(ctx, "go")
	must(t, err)
	var lines []string
	for _, c := range configs[0].Configs {
		lines = append(lines, c.Key+"="+c.MaybeValue())
	}
	requireLines(t, lines, []string{"retention.ms=5", "cleanup.policy=delete,compact"})

	_, err = admin.DeleteTopic(ctx, "go")
	must(t, err)
	_, err = admin.DeleteTopic(ctx, "go")
	requireCode(t, err, kerr.UnknownTopicOrPartition)
}

func (s clientTest) pythonAdministers(t *testing.T) {
	kafkaPython(t, s.addr).run(t, "administer").succeeds(
		"create: ok",
		"create again: TopicAlreadyExistsError",
		"create too wide: InvalidReplicationFactorError",
		"grow: ok",
		"shrink: InvalidPartitionsError",
		"delete: ok",
		"delete again: UnknownTopicOrPartitionError")
}

func (s clientTest) toolAdministers(t *testing.T) {
	topics := kafkaTool(t, topicsTool, s.addr)
	// The topic takes two pages, since the tool reads 2,000 partitions at a time.
	topics.run(t, "--create", "--topic", "java", "--partitions", "2100", "--replication-factor", "2",
		"--config", "retention.ms=5").succeeds("Created topic java.")
	topics.run(t, "--create", "--topic", "java").fails("TopicExistsException")
	s.settle(t)

	topics.run(t, "--alter", "--topic", "java", "--partitions", "2101").succeeds()
	s.settle(t)
	described := topics.run(t, "--describe", "--topic", "java").
		succeeds("PartitionCount: 2101\tReplicationFactor: 2\tConfigs: retention.ms=5\n")
	rows := slices.Compact(assignmentIn(described.stdout))
	if len(rows) != 2101 {
		t.Errorf("the tool described %d partitions", len(rows))
	}

	topics.run(t, "--delete", "--topic", "java").succeeds()
	s.settle(t)
	listed := topics.run(t, "--list").succeeds().stdout
	if listed != "clock\norders\n" {
		t.Errorf("the tool listed %q", listed)
	}
}

func (s clientTest) toolDescribesQuorum(t *testing.T) {
	active, err := s.cluster.Admin.Controller(withTimeout(t))
	must(t, err)
	quorum := kafkaTool(t, quorumTool, s.addr)
	quorum.run(t, "describe", "--status").succeeds(
		fmt.Sprintf("%-24s%s\n", "ClusterId:", s.cluster.Spec.ID),
		fmt.Sprintf("%-24s%d\n%-24s%d\n", "LeaderId:", active.ID, "LeaderEpoch:", active.Epoch))

	table := quorum.run(t, "describe", "--replication").succeeds().stdout
	controllers := len(s.cluster.Names(spec.RoleController))
	wantByStatus := map[string]int{"Leader": 1, "Follower": controllers - 1, "Observer": 3}
	for status, want := range wantByStatus {
		got := strings.Count(table, status)
		if got != want {
			t.Errorf("%d nodes are %s, not %d:\n%s", got, status, want, table)
		}
	}
}

func (s clientTest) allSeeLeadersMove(t *testing.T) {
	kcat(t, s.addr).run(t, "-L").succeeds(" 2 brokers:", "partition 0, leader 1, replicas: 3,1, isrs: 1\n")
	kafkaPython(t, s.addr).run(t, "describe", "orders").succeeds("orders/0 leader=1 replicas=[3, 1] isr=[1]")
	kafkaTool(t, topicsTool, s.addr).run(t, "--describe", "--under-replicated-partitions").
		succeeds("Partition: 2\tLeader: 2\tReplicas: 3,2\tIsr: 2\t")

	topics, err := s.admin(t).ListTopics(withTimeout(t), "orders")
	must(t, err)
	p := topics["orders"].Partitions[0]
	if p.Leader != 1 || !slices.Equal(p.OfflineReplicas, []int32{3}) {
		t.Errorf("kadm sees %+v", p)
	}
}

func (s clientTest) toolReassigns(t *testing.T) {
	reassign := kafkaTool(t, reassignTool, s.addr)

	// The tool refuses to move a replica to the dead broker, so a plain request begins the move that then waits.
	s.do(t, send(reassignment("orders", targets{3: "1:3"})))
	waiting := writeFile(t, `{"version":1,"partitions":[{"topic":"orders","partition":3,"replicas":[1,3]}]}`)
	reassign.run(t, "--list").succeeds("orders-3: replicas: 1,3,2. adding: 3. removing: 2.")
	// Without --preserve-throttles the tool would wait for the dead broker, to clear its throttles.
	reassign.run(t, "--cancel", "--preserve-throttles", "--reassignment-json-file", waiting).
		succeeds("Successfully cancelled partition reassignment for: orders-3")
	s.shows(t, "orders/3 leader=1 replicas=[1 2] ")

	topicsToMove := writeFile(t, `{"version":1,"topics":[{"topic":"orders"}]}`)
	reassign.run(t, "--generate", "--broker-list", "1,2", "--topics-to-move-json-file", topicsToMove).
		succeeds(`{"topic":"orders","partition":0,"replicas":[3,1]`, "Proposed partition reassignment configuration")

	plan := writeFile(t, `{"version":1,"partitions":[{"topic":"orders","partition":1,"replicas":[2]}]}`)
	reassign.run(t, "--execute", "--reassignment-json-file", plan, "--throttle", "1000").
		succeeds("Successfully started partition reassignment for orders-1")
	s.shows(t, "orders/1 leader=2 replicas=[2] ")
	reassign.run(t, "--verify", "--reassignment-json-file", plan).
		succeeds("Reassignment of partition orders-1 is completed.", "Clearing topic-level throttles")
}

func (s clientTest) kadmReassigns(t *testing.T) {
	ctx := withTimeout(t)
	admin := s.admin(t)
	move := func(to ...int32) error {
		results, err := admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{"orders": {3: to}})
		return errors.Join(err, results.Error())
	}
	cancelMove := func() error { return move() }
	requireCode(t, move(1, 99), kerr.InvalidReplicaAssignment)

	must(t, move(3, 2))
	s.settle(t)
	moves, err := admin.ListPartitionReassignments(ctx, kadm.TopicsSet{"orders": {3: {}}})
	must(t, err)
	got := moves["orders"][3]
	if fmt.Sprint(got.Replicas, got.AddingReplicas, got.RemovingReplicas) != "[3 2 1] [3] [1]" {
		t.Errorf("kadm lists %+v", moves)
	}

	must(t, cancelMove())
	requireCode(t, cancelMove(), kerr.NoReassignmentInProgress)
}

func (s clientTest) changeOutlastsController(t *testing.T) {
	ctx := withTimeout(t)
	controller, err := s.cluster.Leader(ctx, spec.RoleController)
	must(t, err)
	must(t, s.cluster.End(ctx, syscall.SIGTERM, controller))
	must(t, s.cluster.Launch(controller))
	s.do(t, create(topic("later", "2:1")))
	s.shows(t, "later/0 leader=2")
}

func (s clientTest) bothElect(t *testing.T) {
	kafkaTool(t, electionTool, s.addr).run(t, "--election-type", "preferred", "--topic", "orders", "--partition", "0").
		succeeds("Successfully completed leader election (PREFERRED) for partitions orders-0")

	partitions := kadm.TopicsSet{"orders": {0: {}, 2: {}}}
	results, err := s.admin(t).ElectLeaders(withTimeout(t), kadm.ElectPreferredReplica, partitions)
	must(t, errors.Join(err, results["orders"][2].Err))
	requireCode(t, results["orders"][0].Err, kerr.ElectionNotNeeded)
	s.shows(t, "orders/0 leader=3", "orders/2 leader=3")
}
