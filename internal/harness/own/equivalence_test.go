package own_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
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

// Every fault here is announced, and the failure timeout is long, so that a slow machine changes no decision.
func TestOneListOfEventsGivesTheSameMetadataOnEveryTarget(t *testing.T) {
	var finals sync.Map
	targets := spec.Targets(drivers())
	t.Run("run", func(t *testing.T) {
		for _, target := range targets {
			t.Run(target.String(), func(t *testing.T) {
				need.Backend(t, target.String())
				t.Parallel()
				c := kctltest.Up(t, drivers(), map[string]string{"backend": target.String(), "dir": t.TempDir(), "brokers": "4", "racks": "a,b", "failure_timeout": "6s"})
				ctx := kctltest.Context(t)
				s := story{Cluster: c, random: rand.New(rand.NewPCG(7, 7))}
				for step := range 36 {
					must(t, s.step(ctx, step), s.awaitRest(ctx))
				}
				audit, stored, err := c.AuditWhen(ctx, own.AnyImage)
				must(t, err)
				must(t, audit.Check(c.Live()))
				finals.Store(target.String(), describe(stored))
			})
		}
	})

	var first string
	for name, final := range finals.Range {
		if first == "" {
			first = final.(string)
		}
		if diff := cmp.Diff(first, final); diff != "" {
			t.Errorf("%s differs from another target:\n%s", name, diff)
		}
	}
	if strings.Count(first, "\n") < 50 {
		t.Errorf("the events left too little to compare:\n%s", first)
	}
}

type story struct {
	*own.Cluster
	random  *rand.Rand
	stopped string
}

// step makes one event. Refusals are part of the story, and the same everywhere.
func (s *story) step(ctx context.Context, step int) (err error) {
	name := fmt.Sprint("t", s.random.IntN(step/9*2+2))
	id := own.TopicID("story", name)
	switch step % 9 {
	case 0, 1:
		topic := &api.NewTopic{Name: name, Id: id[:], Partitions: 10 + s.random.Int32N(40), Replicas: 1 + s.random.Int32N(3)}
		_, err = s.Admin.CreateTopics(ctx, &api.CreateTopicsRequest{Topics: []*api.NewTopic{topic}})
	case 2:
		s.stopped = harness.Name(1 + s.random.Int32N(4))
		err = s.End(ctx, syscall.SIGTERM, s.stopped)
	case 3:
		growth := &api.Growth{Topic: &api.TopicRef{Name: name}, Partitions: int32(50 + step)}
		_, err = s.Admin.GrowTopics(ctx, &api.GrowTopicsRequest{Topics: []*api.Growth{growth}})
	case 4:
		order := s.random.Perm(4)
		move := &api.Move{Topic: name, Partition: s.random.Int32N(10), Replicas: []int32{int32(order[0] + 1), int32(order[1] + 1)}}
		_, err = s.Admin.Reassign(ctx, &api.ReassignRequest{Moves: []*api.Move{move}})
	case 5:
		active, err := s.Leader(ctx, spec.RoleController)
		return errors.Join(err, s.End(ctx, syscall.SIGTERM, active), s.Launch(active), s.AwaitServing(ctx, active))
	case 6:
		err = errors.Join(s.Launch(s.stopped), s.AwaitServing(ctx, s.stopped))
	case 7:
		_, err = s.Admin.Elect(ctx, &api.ElectRequest{All: true})
	case 8:
		if step%2 == 0 {
			_, err = s.Admin.DeleteTopics(ctx, id)
		}
	}
	return err
}

// awaitRest waits until no ISR can grow.
func (s *story) awaitRest(ctx context.Context) error {
	return wait.Until(ctx, 10*time.Millisecond, func() error {
		img, _, err := s.Admin.Read(ctx, &api.ReadRequest{AllTopics: true})
		if err != nil {
			return err
		}
		for t := range img.Topics() {
			for index, p := range t.Partitions() {
				for _, id := range p.Brokers(p.All() &^ p.ISR) {
					if img.Active(id) && p.Leader() != metadata.NoLeader {
						return fmt.Errorf("broker %d has yet to join the ISR of %s/%d", id, t.Name, index)
					}
				}
			}
		}
		return nil
	})
}

// describe leaves out what differs between any two runs: addresses, and the order of first registrations.
func describe(img *metadata.Image) string {
	var text strings.Builder
	fmt.Fprintln(&text, "last broker epoch", img.Cluster().LastBrokerEpoch, "tombstones", img.LastTombstone())
	for _, b := range img.Brokers() {
		fmt.Fprintln(&text, "broker", b.ID, b.Rack, b.State())
	}
	for _, t := range img.TopicsByName() {
		for index, p := range t.Partitions() {
			fmt.Fprintf(&text, "%s %s/%d %+v\n", t.ID, t.Name, index, *p)
		}
	}
	return text.String()
}
