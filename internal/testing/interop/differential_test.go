package interop_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const uncleanKey = "unclean.leader.election.enable"

// A pair is two clusters that take the same steps.
type pair struct{ kafka, kctl *side }

// answerAlike takes a step on both, and requires the same error codes.
func (p pair) answerAlike(t *testing.T, name string, what step) []string {
	t.Helper()
	got := what(t, p.kctl)
	want := what(t, p.kafka)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s: the codes differ (-Kafka +kctl):\n%s", name, diff)
	}
	return want
}

// agree takes a step on both, and requires the same codes and then the same partitions.
// Each expected text must start a line of Kafka's codes or partitions,
// which proves that the step did what its name says.
func (p pair) agree(t *testing.T, name string, what step, expect ...string) {
	t.Helper()
	codes := p.answerAlike(t, name, what)
	want := p.kafka.settle(t)
	got := p.kctl.settle(t)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s: the partitions differ (-Kafka +kctl):\n%s", name, diff)
	}
	requireLines(t, append(want, codes...), expect)
}

func storyTopics() []newTopic {
	return []newTopic{
		topic("wide", "1:2:3,2:3:4,3:4:1,4:1:2,3:2:1,4:3:2"),
		topic("pairs", "3:4,4:3,3:4"),
		topic("single", "3,4,1"),
		configured(topic("lossy", "3:4,4:3"), uncleanKey, new("true")),
		topic("moves", "1:2,1:2,1:3,1:2,3:4"),
		topic("stuck", "1:2,1:2,1:2,1:2,1:2,1:2,1:2,1:2"),
		topic("limping", "1:2:3,1:2:3,1:2:3,1:2:3,1:2:3"),
		topic("offline", "3"),
		topic("stranded", "4,4"),
		configured(topic("stranded-lossy", "4"), uncleanKey, new("true")),
		topic("with.dot", "1"),
		topic("uneven", "2,2"),
	}
}

// story takes both clusters through one run of failures and moves. Each chapter starts where the one before has ended.
func (p pair) story(t *testing.T) {
	p.withAllBrokers(t)
	p.afterBroker3Stops(t)
	p.movesThatWait(t)
	p.afterBroker4Crashes(t)
	p.asTheBrokersReturn(t)
	p.keptDifferencesInValidation(t)
	p.keptDifferenceInRedirection(t)
	p.afterBroker4IsUnregistered(t)
}

func (p pair) withAllBrokers(t *testing.T) {
	p.agree(t, "grow a topic", grow("wide", 8, lists("2:1:4,3:1:4")...),
		"wide/7 leader=3 replicas=[3 1 4] isr=[1 3 4]")
	p.agree(t, "grow, replace, shrink, reorder and move replicas",
		reassign("moves", targets{0: "1:2:3", 1: "1:4", 2: "3", 3: "2:1", 4: "2:1"}),
		"moves/0 leader=1 replicas=[1 2 3]",
		"moves/2 leader=3 replicas=[3]",
		"moves/3 leader=1 replicas=[2 1]",
		"moves/4 leader=2 replicas=[2 1]")
	p.agree(t, "elect after a reorder", elect(preferred, "moves", 0, 3),
		"moves/3 leader=2",
		"moves 0 code=ELECTION_NOT_NEEDED")
}

func (p pair) afterBroker3Stops(t *testing.T) {
	p.agree(t, "controlled shutdown", stop(3),
		"wide/2 leader=4 replicas=[3 4 1] isr=[1 4]",
		"single/0 leader=-1 replicas=[3] isr=[3]")
	p.agree(t, "prefer a stopped broker", elect(preferred, "wide", 0, 2),
		"wide 2 code=PREFERRED_LEADER_NOT_AVAILABLE")
	p.agree(t, "prefer in a partition with no leader", elect(preferred, "single", 0),
		"single 0 code=PREFERRED_LEADER_NOT_AVAILABLE")
	p.agree(t, "create on a stopped broker",
		create(topic("late", "3:1,2:3"), topic("dead", "3"), topic("half-dead", "1,3")),
		"late/0 leader=1",
		"dead code=INVALID_REPLICA_ASSIGNMENT")
	p.agree(t, "grow onto a stopped broker", grow("late", 3, brokers("3:2")),
		"late/2 leader=2")
	p.agree(t, "grow onto a stopped broker alone", grow("single", 4, brokers("3")),
		"single code=INVALID_REPLICA_ASSIGNMENT")
	p.agree(t, "count a stopped broker as usable", validate(counted("four", 1, 4), counted("five", 1, 5)),
		"five code=INVALID_REPLICATION_FACTOR")
}

// movesThatWait runs while broker 3 is stopped.
func (p pair) movesThatWait(t *testing.T) {
	p.agree(t, "move to a stopped broker",
		reassign("stuck", targets{0: "1:3", 1: "1:3", 2: "1:3", 3: "1:3", 4: "3:4", 5: "1:3", 6: "3:1", 7: "1:2:3"}),
		"stuck/0 moving replicas=[1 3 2] adding=[3] removing=[2]")
	p.agree(t, "move while an old replica is stopped",
		reassign("limping", targets{0: "1:3", 1: "1:2", 2: "1:3:4", 3: "3:2:1", 4: "1:2:3:4"}),
		"limping/0 moving",
		"limping/1 leader=1 replicas=[1 2]",
		"limping/2 leader=1 replicas=[1 3 4] isr=[1 4]")
	p.agree(t, "move off a stopped broker", reassign("offline", targets{0: "1"}),
		"offline/0 moving")

	// This is a kept difference. When a topic grows during a move, Kafka wants as many replicas as a partition has
	// during the move, and kctl as many as it will have after the move.
	asDuring := validateGrowth(growth("stuck", 9, brokers("1:2:4")))
	asAfter := validateGrowth(growth("stuck", 9, brokers("1:2")))
	accepted := slices.Concat(asDuring(t, p.kafka), asAfter(t, p.kctl))
	if !slices.Equal(accepted, []string{"stuck code=NONE", "stuck code=NONE"}) {
		t.Errorf("growing a topic that is moving, each by its own count, gives %v", accepted)
	}
	refused := slices.Concat(asAfter(t, p.kafka), asDuring(t, p.kctl))
	if !slices.Equal(refused, []string{"stuck code=INVALID_REPLICA_ASSIGNMENT", "stuck code=INVALID_REPLICA_ASSIGNMENT"}) {
		t.Errorf("growing a topic that is moving, each by the other's count, gives %v", refused)
	}

	p.agree(t, "keep the factor during a move", reassignKeepingFactor("stuck", targets{0: "1:3", 1: "1:3:2"}),
		"stuck 1 code=INVALID_REPLICATION_FACTOR")
	p.agree(t, "redirect", reassign("stuck", targets{1: "1:4", 2: "3:4", 3: "3:1", 7: "3:2:1"}),
		"stuck/1 leader=1 replicas=[1 4]")
	p.agree(t, "cancel", reassign("stuck", targets{1: "cancel", 2: "cancel", 4: "cancel", 6: "cancel"}),
		"stuck 1 code=NO_REASSIGNMENT_IN_PROGRESS",
		"stuck 4 code=NONE")
	p.agree(t, "move to one live and one stopped broker", reassign("stranded", targets{0: "1:3", 1: "3:2"}),
		"stranded/0 moving")
	p.agree(t, "move likewise, where loss is allowed", reassign("stranded-lossy", targets{0: "1:3"}),
		"stranded-lossy/0 moving")
}

func (p pair) afterBroker4Crashes(t *testing.T) {
	p.agree(t, "crash of the last ISR member", crash(4),
		"pairs/0 leader=-1 replicas=[3 4] isr=[4]",
		"lossy/0 leader=-1")
	p.agree(t, "unclean election with nobody alive", elect(unclean, "pairs", 0),
		"pairs 0 code=ELIGIBLE_LEADERS_NOT_AVAILABLE")
	p.agree(t, "move a partition with no leader", reassign("single", targets{1: "1"}),
		"single/1 moving")
	p.agree(t, "unclean election of an added replica", elect(unclean, "single", 1),
		"single/1 leader=1")
	p.agree(t, "cancel when only added replicas are alive", reassign("stranded", targets{0: "cancel"}))
	p.agree(t, "cancel likewise, where loss is allowed", reassign("stranded-lossy", targets{0: "cancel"}))
}

func (p pair) asTheBrokersReturn(t *testing.T) {
	p.agree(t, "return of a replica that is out of sync", start(3),
		"pairs/0 leader=-1",
		"lossy/0 leader=3",
		"single/0 leader=3")
	p.agree(t, "prefer a replica that is out of sync", elect(preferred, "pairs", 0),
		"pairs 0 code=PREFERRED_LEADER_NOT_AVAILABLE")
	p.agree(t, "unclean election", elect(unclean, "pairs", 0, 1),
		"pairs/0 leader=3 replicas=[3 4] isr=[3]",
		"pairs/2 leader=-1")
	p.agree(t, "prefer everywhere", elect(preferred, ""),
		"wide/2 leader=3")
	p.agree(t, "return of the last ISR member", start(4),
		"pairs/2 leader=4 replicas=[3 4] isr=[3 4]")
	p.agree(t, "unclean election everywhere, needed nowhere", elect(unclean, ""))
	p.agree(t, "prefer everywhere again", elect(preferred, ""),
		"wide/3 leader=4")
	p.agree(t, "delete", remove("late", "stuck"),
		"late code=NONE")
	p.agree(t, "create a deleted name again", create(topic("late", "4:1")),
		"late/0 leader=4 replicas=[4 1] isr=[1 4] offline=[] leader_epoch=0")
}

// keptDifferencesInValidation pins where kctl departs from Kafka on purpose, so that the docs stay true.
func (p pair) keptDifferencesInValidation(t *testing.T) {
	colliding := validate(counted("a.b", 1, 1), counted("a_b", 1, 1))
	requireLines(t, colliding(t, p.kafka), []string{"a_b code=NONE"})
	requireLines(t, colliding(t, p.kctl), []string{"a_b code=INVALID_TOPIC_EXCEPTION"})

	twice := reassignment("wide", targets{0: "1:2:3"})
	twice.Topics = append(twice.Topics, twice.Topics...)
	got := send(twice)(t, p.kafka)
	if !slices.Equal(got, []string{"code=NONE", "wide 0 code=NONE"}) {
		t.Errorf("Kafka answers a repeated partition with %q", got)
	}
	requireLines(t, send(twice)(t, p.kctl), []string{"wide 0 code=INVALID_REQUEST"})
}

// keptDifferenceInRedirection pins another such departure. It leaves broker 4 stopped.
func (p pair) keptDifferenceInRedirection(t *testing.T) {
	p.agree(t, "create a topic to redirect", create(topic("redirected", "1:2,1:2")))
	p.agree(t, "controlled shutdown of another broker", stop(4))
	p.agree(t, "move to it", reassign("redirected", targets{0: "1:4", 1: "1:4"}))
	p.answerAlike(t, "redirect to the old replicas, and to all", reassign("redirected", targets{0: "1:2", 1: "1:4:2"}))
	p.kafka.shows(t,
		"redirected/0 moving replicas=[1 2 4] adding=[4] removing=[4]",
		"redirected/1 moving replicas=[1 4 2] adding=[4] removing=[2]")
	p.kctl.shows(t,
		"redirected/0 leader=1 replicas=[1 2] ",
		"redirected/1 moving replicas=[1 4 2] adding=[4] removing=[]")
	p.agree(t, "delete what differs", remove("redirected"))
}

func (p pair) afterBroker4IsUnregistered(t *testing.T) {
	p.agree(t, "unregister a stopped broker", unregister(4),
		"code=NONE")
	p.agree(t, "move to it", reassign("wide", targets{0: "1:4"}),
		"wide 0 code=INVALID_REPLICA_ASSIGNMENT")
}
