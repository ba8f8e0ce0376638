package own_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/wait"
)

func TestOneListOfEventsGivesTheSameMetadataOnEveryTarget(t *testing.T) {
	targets := spec.Targets(drivers())
	// A target that is skipped leaves its place empty.
	finals := make([]string, len(targets))
	t.Run("run", func(t *testing.T) {
		for i, target := range targets {
			t.Run(target.String(), func(t *testing.T) {
				need.Backend(t, target.String())
				t.Parallel()
				finals[i] = describe(playStory(t, target))
			})
		}
	})

	var first string
	for i, final := range finals {
		if final == "" {
			continue
		}
		if first == "" {
			first = final
		}
		if diff := cmp.Diff(first, final); diff != "" {
			t.Errorf("%s differs from another target:\n%s", targets[i], diff)
		}
	}
	if strings.Count(first, "\n") < 50 {
		t.Errorf("the events left too little to compare:\n%s", first)
	}
}

// playStory returns what the store holds after the story.
// Every fault in it is announced, and the failure timeout is long, so that a slow machine changes no decision.
func playStory(t *testing.T, target spec.Target) *metadata.Image {
	c := kctltest.Up(t, drivers(), map[string]string{
		"backend": target.String(), "dir": t.TempDir(), "brokers": "4", "racks": "a,b", "failure_timeout": "6s",
	})
	ctx := kctltest.Context(t)
	s := &story{cluster: c, random: rand.New(rand.NewPCG(7, 7))}
	events := []func(context.Context, string) error{
		s.createTopic, s.createTopic, s.stopBroker, s.growTopic, s.reassign,
		s.restartController, s.startBroker, s.electPreferred, s.deleteTopicSometimes,
	}
	for round := range 4 {
		for _, event := range events {
			// Each round has two more topics to choose from.
			topic := fmt.Sprintf("t%d", s.random.IntN(2*round+2))
			must(t, event(ctx, topic))
			must(t, s.awaitRest(ctx))
			s.played++
		}
	}

	audit, stored, err := c.AuditWhen(ctx, own.AnyImage)
	must(t, err)
	must(t, audit.Check(c.Live()))
	return stored
}

// A story makes the same events on every target. Refusals are part of it, and the same everywhere.
type story struct {
	cluster *own.Cluster
	random  *rand.Rand
	// played counts the events so far.
	played        int
	stoppedBroker string
}

func (s *story) createTopic(ctx context.Context, name string) error {
	id := own.TopicID("story", name)
	topic := &api.NewTopic{Name: name, Id: id[:], Partitions: 10 + s.random.Int32N(40), Replicas: 1 + s.random.Int32N(3)}
	_, err := s.cluster.Admin.CreateTopics(ctx, &api.CreateTopicsRequest{Topics: []*api.NewTopic{topic}})
	return err
}

func (s *story) growTopic(ctx context.Context, name string) error {
	growth := &api.Growth{Topic: &api.TopicRef{Name: name}, Partitions: int32(50 + s.played)}
	_, err := s.cluster.Admin.GrowTopics(ctx, &api.GrowTopicsRequest{Topics: []*api.Growth{growth}})
	return err
}

func (s *story) reassign(ctx context.Context, name string) error {
	order := s.random.Perm(4)
	replicas := []int32{int32(order[0] + 1), int32(order[1] + 1)}
	move := &api.Move{Topic: name, Partition: s.random.Int32N(10), Replicas: replicas}
	_, err := s.cluster.Admin.Reassign(ctx, &api.ReassignRequest{Moves: []*api.Move{move}})
	return err
}

func (s *story) deleteTopicSometimes(ctx context.Context, name string) error {
	if s.played%2 == 1 {
		return nil
	}
	_, err := s.cluster.Admin.DeleteTopics(ctx, own.TopicID("story", name))
	return err
}

func (s *story) electPreferred(ctx context.Context, _ string) error {
	_, err := s.cluster.Admin.Elect(ctx, &api.ElectRequest{All: true})
	return err
}

func (s *story) stopBroker(ctx context.Context, _ string) error {
	s.stoppedBroker = harness.Name(1 + s.random.Int32N(4))
	return s.cluster.End(ctx, syscall.SIGTERM, s.stoppedBroker)
}

func (s *story) startBroker(ctx context.Context, _ string) error {
	return s.start(ctx, s.stoppedBroker)
}

func (s *story) restartController(ctx context.Context, _ string) error {
	active, err := s.cluster.Leader(ctx, spec.RoleController)
	if err != nil {
		return err
	}
	if err := s.cluster.End(ctx, syscall.SIGTERM, active); err != nil {
		return err
	}
	return s.start(ctx, active)
}

func (s *story) start(ctx context.Context, process string) error {
	if err := s.cluster.Launch(process); err != nil {
		return err
	}
	return s.cluster.AwaitServing(ctx, process)
}

// awaitRest waits until no ISR can grow.
func (s *story) awaitRest(ctx context.Context) error {
	return wait.Until(ctx, 10*time.Millisecond, func() error {
		image, _, err := s.cluster.Admin.Read(ctx, &api.ReadRequest{AllTopics: true})
		if err != nil {
			return err
		}
		return checkISRsAreFull(image)
	})
}

func checkISRsAreFull(image *metadata.Image) error {
	for t := range image.Topics() {
		for index, p := range t.Partitions() {
			outOfSync := p.Brokers(p.All() &^ p.ISR)
			for _, id := range outOfSync {
				if image.Active(id) && p.Leader() != metadata.NoLeader {
					return fmt.Errorf("broker %d has yet to join the ISR of %s/%d", id, t.Name, index)
				}
			}
		}
	}
	return nil
}

// describe leaves out what differs between any two runs: addresses, and the order of first registrations.
func describe(image *metadata.Image) string {
	var text strings.Builder
	fmt.Fprintln(&text, "last broker epoch", image.Cluster().LastBrokerEpoch, "tombstones", image.LastTombstone())
	for _, b := range image.Brokers() {
		fmt.Fprintln(&text, "broker", b.ID, b.Rack, b.State())
	}
	for _, t := range image.TopicsByName() {
		for index, p := range t.Partitions() {
			fmt.Fprintf(&text, "%s %s/%d %+v\n", t.ID, t.Name, index, *p)
		}
	}
	return text.String()
}
