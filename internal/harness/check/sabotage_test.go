package check_test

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

// sabotaged is etcd under another name, with each of its terms wrapped.
type sabotaged struct {
	backend.Driver
	backend.Server
	name string
	wrap wrapper
}

type wrapper func(backend.Term, backend.State, backend.Config) backend.Term

func sabotage(name string, wrap wrapper) sabotaged {
	d := etcd.Driver()
	return sabotaged{d, d.(backend.Server), name, wrap}
}

func (d sabotaged) Describe() backend.Description {
	about := d.Driver.Describe()
	about.Name = d.name
	return about
}

func (d sabotaged) Configure(c backend.Config) (backend.Store, error) {
	store, err := d.Driver.Configure(c)
	return sabotagedStore{store, func(t backend.Term, s backend.State) backend.Term { return d.wrap(t, s, c) }}, err
}

type sabotagedStore struct {
	backend.Store
	wrap func(backend.Term, backend.State) backend.Term
}

func (s sabotagedStore) Open(ctx context.Context, n backend.Node) (backend.Coordinator, error) {
	c, err := s.Store.Open(ctx, n)
	return sabotagedCoordinator{c, n.State, s.wrap}, err
}

type sabotagedCoordinator struct {
	backend.Coordinator
	state backend.State
	wrap  func(backend.Term, backend.State) backend.Term
}

func (c sabotagedCoordinator) Campaign(ctx context.Context) (backend.Term, error) {
	term, err := c.Coordinator.Campaign(ctx)
	return c.wrap(term, c.state), err
}

// unfenced writes into etcd without the fence whatever etcd has refused with it.
type unfenced struct {
	backend.Term
	state  backend.State
	config backend.Config
}

// landed is what it logs once such a write has replaced or added keys of the cluster's.
const landed = "an unfenced write has landed"

func (t unfenced) force(b backend.Batch) error {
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
	marker, err := client.Get(ctx, "/kctl/", clientv3.WithPrefix(), clientv3.WithLimit(1)) // it is the first key
	if err != nil {
		return err
	}
	prefix := strings.TrimSuffix(string(marker.Kvs[0].Key), "cluster") + "data/"
	if data, err := client.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithCountOnly()); err != nil || data.Count == 0 {
		return errors.Join(fmt.Errorf("the metadata is not under %s", prefix), err)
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
	fmt.Println(landed)
	return nil
}

func (t unfenced) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	at, err := t.Term.Commit(ctx, b)
	if !errors.Is(err, backend.ErrFenced) {
		return at, err
	}
	if err := t.force(b); err != nil {
		return at, err
	}
	at = t.state.Position()
	for _, chunk := range b.Chunks() {
		at.Seq++
		if err := t.state.Apply(at, chunk); err != nil {
			return at, err
		}
	}
	return at, nil
}

// forgetful acknowledges and applies the config of a kept topic, but stores something else.
type forgetful struct{ backend.Term }

func (t forgetful) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	chunk := b.Chunks()[0]
	if bytes.Contains(chunk, []byte("kept-")) && bytes.Contains(chunk, []byte("throttled.replicas")) {
		b = hollow{b}
	}
	return t.Term.Commit(ctx, b)
}

// A hollow batch lacks its topics' records. It keeps its tombstones, or brokers would notice the loss before the check.
type hollow struct{ backend.Batch }

func (b hollow) Groups() iter.Seq[iter.Seq[backend.Entry]] {
	return func(yield func(iter.Seq[backend.Entry]) bool) {
		isTopic := func(e backend.Entry) bool { return e.Key[0] == 't' }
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

// wedged never finishes the commit of a topic whose name has some text.
type wedged struct {
	backend.Term
	text string
}

func (t wedged) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	if bytes.Contains(b.Chunks()[0], []byte(t.text)) {
		<-t.Done()
		return backend.Position{}, backend.ErrFenced
	}
	return t.Term.Commit(ctx, b)
}

// unclean has store members that fail on their way down.
type unclean struct{ sabotaged }

func (d unclean) Serve(ctx context.Context, args []string, log *slog.Logger) error {
	return errors.Join(d.sabotaged.Serve(ctx, args, log), errors.New("not flushed"))
}
