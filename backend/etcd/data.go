package etcd

import (
	"bytes"
	"context"
	"iter"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/internal/modes"
)

// data reads a cluster's metadata. It is a [modes.Store] and a [modes.Scanner].
type data struct {
	client *client.Client
	layout layout
}

func (d data) Get(ctx context.Context, space modes.Space, name string) ([]byte, bool, error) {
	kv, err := d.client.GetMonotonic(ctx, client.KeyUnder(d.layout.space(space), name))
	return kv.GetValue(), kv != nil, err
}

func (d data) List(ctx context.Context, space modes.Space) ([]string, error) {
	prefix := d.layout.space(space)
	request := client.Prefix(prefix).Request()
	request.KeysOnly = true

	var names []string
	err := d.client.Scan(ctx, request, func(page []*mvccpb.KeyValue) bool {
		for _, kv := range page {
			names = append(names, string(kv.Key[len(prefix):]))
		}
		return true
	})
	return names, err
}

func (d data) Scan(ctx context.Context) iter.Seq2[backend.Entry, error] {
	return func(yield func(backend.Entry, error) bool) {
		prefix := d.layout.space(modes.Data)
		err := d.client.Scan(ctx, client.Prefix(prefix).Request(), func(page []*mvccpb.KeyValue) bool {
			for _, kv := range page {
				entry := backend.Entry{Key: string(kv.Key[len(prefix):]), Value: kv.Value}
				if entry.Value == nil {
					entry.Value = []byte{} // In an Entry, nil would mean a deletion.
				}
				if !yield(entry, nil) {
					return false
				}
			}
			return true
		})
		if err != nil {
			yield(backend.Entry{}, err)
		}
	}
}

func (d data) AwaitTail(ctx context.Context, seen []byte) ([]byte, error) {
	var value []byte
	for kv, err := range d.client.WatchKey(ctx, d.layout.tail()) {
		if err != nil {
			return nil, err
		}
		value = kv.GetValue()
		if !bytes.Equal(value, seen) {
			break
		}
	}
	return value, nil
}
