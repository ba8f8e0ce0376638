package check_test

// This file has backends that each break a rule, so that the tests can show that the check notices.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd"
)

func sabotagedDrivers() []backend.Driver {
	return []backend.Driver{
		sabotage("unfenced", func(t realTerm) backend.Term { return unfenced{t} }),
		sabotage("forgetful", func(t realTerm) backend.Term { return forgetful{t} }),
		sabotage("fragile", func(t realTerm) backend.Term { return fragile{t} }),
		sabotage("wedged", func(t realTerm) backend.Term { return wedged{Term: t, topic: "kept-"} }),
		sabotage("forgetful-then-wedged", func(t realTerm) backend.Term {
			return wedged{Term: forgetful{t}, topic: "kept-2"}
		}),
		unclean{sabotage("unclean", func(t realTerm) backend.Term { return t })},
	}
}

// A realTerm is etcd's own term, with what it takes to write past it.
type realTerm struct {
	backend.Term
	state  backend.State
	config backend.Config
}

// sabotaged is etcd under another name, with each of its terms wrapped.
type sabotaged struct {
	backend.Driver
	backend.Server
	name string
	wrap func(realTerm) backend.Term
}

func sabotage(name string, wrap func(realTerm) backend.Term) sabotaged {
	driver := etcd.Driver()
	return sabotaged{Driver: driver, Server: driver.(backend.Server), name: name, wrap: wrap}
}

func (d sabotaged) Describe() backend.Description {
	about := d.Driver.Describe()
	about.Name = d.name
	return about
}

func (d sabotaged) Configure(config backend.Config) (backend.Store, error) {
	store, err := d.Driver.Configure(config)
	return sabotagedStore{Store: store, config: config, wrap: d.wrap}, err
}

type sabotagedStore struct {
	backend.Store
	config backend.Config
	wrap   func(realTerm) backend.Term
}

func (s sabotagedStore) Open(ctx context.Context, n backend.Node) (backend.Coordinator, error) {
	coordinator, err := s.Store.Open(ctx, n)
	return sabotagedCoordinator{Coordinator: coordinator, store: s, state: n.State}, err
}

type sabotagedCoordinator struct {
	backend.Coordinator
	store sabotagedStore
	state backend.State
}

func (c sabotagedCoordinator) Campaign(ctx context.Context) (backend.Term, error) {
	term, err := c.Coordinator.Campaign(ctx)
	return c.store.wrap(realTerm{Term: term, state: c.state, config: c.store.config}), err
}

// unfenced writes into etcd without the fence whatever etcd has refused with it.
type unfenced struct{ realTerm }

// landed is what an unfenced term logs once such a write has replaced or added keys of the cluster's.
const landed = "an unfenced write has landed"

func (t unfenced) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	at, err := t.Term.Commit(ctx, b)
	if !errors.Is(err, backend.ErrFenced) {
		return at, err
	}
	if err := t.writePastFence(b); err != nil {
		return at, err
	}
	fmt.Println(landed)

	at = t.state.Position()
	for _, chunk := range b.Chunks() {
		at.Seq++
		if err := t.state.Apply(at, chunk); err != nil {
			return at, err
		}
	}
	return at, nil
}

func (t unfenced) writePastFence(b backend.Batch) error {
	var endpoints []string
	for _, m := range t.config.Members {
		endpoints = append(endpoints, m.Addr(0))
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client, err := clientv3.New(clientv3.Config{Endpoints: endpoints, Context: ctx})
	if err != nil {
		return err
	}
	defer client.Close()

	prefix, err := metadataPrefix(ctx, client)
	if err != nil {
		return err
	}
	for group := range b.Groups() {
		for entry := range group {
			op := clientv3.OpPut(prefix+entry.Key, string(entry.Value))
			if entry.Value == nil {
				op = clientv3.OpDelete(prefix + entry.Key)
			}
			if _, err := client.Do(ctx, op); err != nil {
				return err
			}
		}
	}
	return nil
}

// metadataPrefix finds where the cluster's keys are. Its marker, named "cluster", is the first key in etcd.
func metadataPrefix(ctx context.Context, client *clientv3.Client) (string, error) {
	marker, err := client.Get(ctx, "/kctl/", clientv3.WithPrefix(), clientv3.WithLimit(1))
	if err != nil {
		return "", err
	}
	prefix := strings.TrimSuffix(string(marker.Kvs[0].Key), "cluster") + "data/"
	data, err := client.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return "", err
	}
	if data.Count == 0 {
		return "", fmt.Errorf("the metadata is not under %s", prefix)
	}
	return prefix, nil
}

// forgetful acknowledges and applies the config of a kept topic, but does not store it.
type forgetful struct{ backend.Term }

func (t forgetful) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	chunk := b.Chunks()[0]
	if bytes.Contains(chunk, []byte("kept-")) && bytes.Contains(chunk, []byte("throttled.replicas")) {
		b = withoutTopics{b}
	}
	return t.Term.Commit(ctx, b)
}

// withoutTopics is a batch that lacks its topics' records.
// It keeps its tombstones, or brokers would notice the loss before the check.
type withoutTopics struct{ backend.Batch }

func (b withoutTopics) Groups() iter.Seq[iter.Seq[backend.Entry]] {
	isTopic := func(e backend.Entry) bool { return strings.HasPrefix(e.Key, "t") }
	return func(yield func(iter.Seq[backend.Entry]) bool) {
		for group := range b.Batch.Groups() {
			kept := slices.DeleteFunc(slices.Collect(group), isTopic)
			if len(kept) > 0 && !yield(slices.Values(kept)) {
				return
			}
		}
	}
}

// fragile exits when it has lost its term.
type fragile struct{ backend.Term }

func (fragile) Resign(context.Context) error {
	os.Exit(1)
	return nil
}

// wedged never finishes the commit of certain topics.
type wedged struct {
	backend.Term
	// topic is a part of their names.
	topic string
}

func (t wedged) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	if bytes.Contains(b.Chunks()[0], []byte(t.topic)) {
		<-t.Done()
		return backend.Position{}, backend.ErrFenced
	}
	return t.Term.Commit(ctx, b)
}

// unclean has store members that fail on their way down.
type unclean struct{ sabotaged }

func (d unclean) Serve(ctx context.Context, args []string, log *slog.Logger) error {
	err := d.sabotaged.Serve(ctx, args, log)
	return errors.Join(err, errors.New("not flushed"))
}
