package broker_test

import (
	"testing"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/broker"
	"github.com/kctl/kctl/internal/core/metadata"
)

// A testBroker is broker 1's lifecycle, and what the broker knows.
type testBroker struct {
	t               *testing.T
	lifecycle       *broker.Lifecycle
	img             *metadata.Image
	controllerEpoch int64
}

// newRegisteredBroker returns a broker that has been given epoch 5, which it has yet to see in its view.
func newRegisteredBroker(t *testing.T) *testBroker {
	b := &testBroker{
		t:               t,
		lifecycle:       broker.NewLifecycle(&api.RegisterRequest{Broker: 1, Incarnation: 7}),
		img:             metadata.NewImage(),
		controllerEpoch: 1,
	}
	b.asksFor("registration")
	if err := b.lifecycle.Registered(&api.RegisterReply{BrokerEpoch: 5}); err != nil {
		t.Fatal(err)
	}
	return b
}

// sees puts a registration into the broker's view.
func (b *testBroker) sees(registration metadata.Broker) {
	write(b.t, b.img, func(batch *metadata.Batch) {
		batch.SetCluster(metadata.Cluster{LastBrokerEpoch: registration.Epoch})
		batch.SetBroker(registration)
	})
}

// asksFor checks the broker's next request.
func (b *testBroker) asksFor(want string) broker.Request {
	b.t.Helper()
	next := b.lifecycle.Next(b.img, b.controllerEpoch)
	got := "nothing"
	switch {
	case next.Register != nil:
		got = "registration"
	case next.Heartbeat.GetWantShutdown():
		got = "shutdown"
	case next.Heartbeat != nil:
		got = "unfencing"
	}
	if got != want {
		b.t.Fatalf("the broker asks for %s, want %s", got, want)
	}
	return next
}

// asksAndHears checks the broker's next heartbeat, and gives it a reply.
func (b *testBroker) asksAndHears(want string, reply *api.HeartbeatReply) {
	b.t.Helper()
	next := b.asksFor(want)
	b.lifecycle.Answered(next.Heartbeat, reply, b.controllerEpoch)
}

func staleEpoch() *api.HeartbeatReply {
	return &api.HeartbeatReply{Result: api.Refuse(api.StaleBrokerEpoch, "stale")}
}

// KAFKA-13959
func TestStartingBrokerNeedOnlyReachItsOwnRegistration(t *testing.T) {
	b := newRegisteredBroker(t)
	b.sees(metadata.Broker{ID: 1, Epoch: 4, Fenced: true})
	b.asksFor("nothing")
	b.sees(metadata.Broker{ID: 1, Epoch: 5, Fenced: true})
	b.asksFor("unfencing")
}

func TestFencedBrokerAsksEachControllerUntilItIsAnswered(t *testing.T) {
	b := newRegisteredBroker(t)
	b.sees(metadata.Broker{ID: 1, Epoch: 5, Fenced: true})
	b.asksFor("unfencing")
	b.asksAndHears("unfencing", &api.HeartbeatReply{})
	b.asksFor("nothing")

	b.controllerEpoch++
	b.asksFor("unfencing")
	b.sees(metadata.Broker{ID: 1, Epoch: 5})
	b.asksFor("nothing")
}

func TestBrokerRegistersAgainWhenItMayHaveBeenForgotten(t *testing.T) {
	for name, event := range map[string]func(*testBroker){
		"Unregistered": func(b *testBroker) { write(b.t, b.img, func(batch *metadata.Batch) { batch.RemoveBroker(1) }) },
		"Replaced":     func(b *testBroker) { b.sees(metadata.Broker{ID: 1, Epoch: 6}) },
		"NoMorePushes": func(b *testBroker) { b.lifecycle.RegisterAgain() },
		"StaleEpoch":   func(b *testBroker) { b.asksAndHears("unfencing", staleEpoch()) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newRegisteredBroker(t)
			b.sees(metadata.Broker{ID: 1, Epoch: 5, Fenced: true})
			event(b)
			b.asksFor("registration")
		})
	}
}

func TestStoppingBrokerIsDoneOnlyWithPermissionOrWithoutARegistration(t *testing.T) {
	for _, lastReply := range []*api.HeartbeatReply{{ShouldShutdown: true}, staleEpoch()} {
		b := newRegisteredBroker(t)
		b.lifecycle.Stop()

		b.asksAndHears("shutdown", &api.HeartbeatReply{})
		if b.lifecycle.Done() {
			t.Fatal("the broker is done without permission")
		}

		b.asksAndHears("shutdown", lastReply)
		if !b.lifecycle.Done() {
			t.Errorf("the broker is not done after %v", lastReply)
		}
		b.asksFor("nothing")
	}
}
