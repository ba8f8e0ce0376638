package kv_test

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/memkv"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/kv"
)

var errLost = errors.New("the connection was lost")

// A fixture is a cluster on a store in memory, whose writes a test can intercept.
type fixture struct {
	*testcluster.Cluster
	t     *testing.T
	store *memkv.Store
	next  atomic.Pointer[interception]
}

type interception struct {
	key    string
	handle func(apply func() error) error
}

func start(t *testing.T, config testcluster.Config) *fixture {
	f := &fixture{t: t, store: memkv.New(memkv.Sound)}
	f.store.AroundApply = func(changes []backend.Entry, apply func() error) error {
		next := f.next.Load()
		isMeant := func(change backend.Entry) bool { return strings.HasPrefix(change.Key, next.key) }
		if next != nil && slices.ContainsFunc(changes, isMeant) && f.next.CompareAndSwap(next, nil) {
			return next.handle(apply)
		}
		return apply()
	}
	if config.FailureTimeout == 0 {
		config.FailureTimeout = 10 * time.Second
	}
	f.Cluster = testcluster.Start(t, kv.Driver(f.store.Spec()), config)
	testcluster.Open(t, f.Controllers...)
	return f
}

// loseReply lets the next write of a key land, and fails it all the same.
func (f *fixture) loseReply(key string) {
	f.next.Store(&interception{key, func(apply func() error) error { return errors.Join(apply(), errLost) }})
}

// delay fails the next write of a key, and returns the means to let it arrive later.
func (f *fixture) delay(key string) <-chan func() error {
	late := make(chan func() error, 1)
	f.next.Store(&interception{key, func(apply func() error) error {
		late <- apply
		return errLost
	}})
	return late
}

func (f *fixture) commit(l testcluster.Leader, entries ...backend.Entry) {
	f.t.Helper()
	if _, err := l.Commit(testcluster.Context(f.t), testcluster.NewBatch(entries)); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) wantStored(want testcluster.Data) {
	f.t.Helper()
	state := testcluster.NewState()
	if err := errors.Join(f.Store.Read(testcluster.Context(f.t), state), state.Data().Diff(want)); err != nil {
		f.t.Fatal(err)
	}
}

func TestAWriteThatArrivesAfterItsRetryChangesNothing(t *testing.T) {
	for mode, key := range map[string]string{"batched": "data/", "log": "log/"} {
		t.Run(mode, func(t *testing.T) {
			f := start(t, testcluster.Config{Mode: mode})
			l := testcluster.Elect(t, f.Controllers...)
			late := f.delay(key)
			f.commit(l, testcluster.Put("k", "old"))
			f.commit(l, testcluster.Put("k", "new"))

			if err := (<-late)(); !errors.Is(err, kv.ErrConflict) {
				t.Errorf("the late write returned %v", err)
			}
			f.wantStored(testcluster.Data{"k": []byte("new")})
		})
	}
}

func TestAnAppendWhoseReplyIsLostLandsOnceAndTheTermGoesOn(t *testing.T) {
	f := start(t, testcluster.Config{Mode: "log"})
	l := testcluster.Elect(t, f.Controllers...)
	f.loseReply("log/")
	f.commit(l, testcluster.Put("a", "1"))
	f.commit(l, testcluster.Put("b", "2"))

	f.wantStored(testcluster.Data{"a": []byte("1"), "b": []byte("2")})
	if at := l.Node.State.Position(); at != (backend.Position{Epoch: 1, Seq: 2}) {
		t.Errorf("the controller is at %v", at)
	}
}

func TestALostReplyCostsNoEpoch(t *testing.T) {
	f := start(t, testcluster.Config{})
	f.loseReply("watch/controller")
	l := testcluster.Elect(t, f.Controllers[0])
	f.loseReply("watch/lease")
	if err := l.Confirm(testcluster.Context(t)); err != nil || l.Epoch() != 1 {
		t.Errorf("epoch %d was confirmed with %v", l.Epoch(), err)
	}
}

func TestALateRenewalDoesNotBringBackAMemberThatHasLeft(t *testing.T) {
	f := start(t, testcluster.Config{})
	ctx := testcluster.Context(t)
	broker := f.Broker(t, 10)
	if _, err := broker.Join(ctx, backend.Member{ID: 10}); err != nil {
		t.Fatal(err)
	}
	late := f.delay("watch/brokers/")
	session, err := broker.Join(ctx, backend.Member{ID: 11})
	if err != nil {
		t.Fatal(err)
	}
	if err := session.Leave(ctx); err != nil {
		t.Fatal(err)
	}
	if err := (<-late)(); !errors.Is(err, kv.ErrConflict) {
		t.Errorf("the late list of members was written with %v", err)
	}
}

func TestNoControllerIsElectedInAStoreThatWasEmptied(t *testing.T) {
	f := start(t, testcluster.Config{})
	l := testcluster.Elect(t, f.Controllers[0])
	f.store.Empty()

	ctx := testcluster.Context(t)
	if _, err := l.Commit(ctx, testcluster.NewBatch(testcluster.Fill("k", 1, 1))); !errors.Is(err, backend.ErrFenced) {
		t.Errorf("a commit returned %v", err)
	}
	_, err := f.Controllers[1].Campaign(ctx)
	if !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), "was emptied or replaced") {
		t.Errorf("a campaign returned %v", err)
	}
}

func TestAPermanentErrorStopsTheNodeAndLosesNothing(t *testing.T) {
	f := start(t, testcluster.Config{})
	l := testcluster.Elect(t, f.Controllers[0])
	f.commit(l, testcluster.Put("kept", "1"))
	f.next.Store(&interception{"data/", func(func() error) error { return kv.Permanent(errors.New("it is full")) }})

	_, err := l.Commit(testcluster.Context(t), testcluster.NewBatch(testcluster.Fill("k", 1, 1)))
	if !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), "memory: it is full") {
		t.Errorf("the commit returned %v", err)
	}
	<-l.Done()
	f.wantStored(testcluster.Data{"kept": []byte("1")})
}

func TestAReportSaysThatAStoreIsPolled(t *testing.T) {
	caveats := start(t, testcluster.Config{FailureTimeout: time.Second}).Store.Report().Caveats
	if len(caveats) != 1 || !strings.Contains(caveats[0].Text, "polled every 10ms") {
		t.Errorf("the caveats are %v", caveats)
	}
}

func TestOptionsThatCannotHoldAreRefusedByTheirKey(t *testing.T) {
	spec := memkv.New(memkv.Sound).Spec()
	spec.Local = &kv.Local{Ports: 1}
	spec.External = &kv.External{Address: backend.Option{Key: "address"}, Place: backend.Option{Key: "table"}}
	for key, options := range map[string]backend.Options{
		"in_flight":  {"in_flight": "17"},
		"batch_size": {"batch_size": "101"},
		"password":   {"password": "for no server"},
		"table":      {"address": "db", "table": `x"; DROP TABLE y`},
		"key_file":   {"address": "db", "cert_file": "cert.pem"},
	} {
		_, err := kv.Driver(spec).Configure(backend.Config{Options: options})
		if refusal, ok := errors.AsType[*backend.OptionError](err); !ok || refusal.Key != key {
			t.Errorf("%v gives %v, want a refusal of %s", options, err, key)
		}
	}
}
