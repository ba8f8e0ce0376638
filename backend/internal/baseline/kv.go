package baseline

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/kv"
)

// A KVClient makes single requests with a store's own library, for a store of package kv.
type KVClient struct {
	// Write stores entries on the condition that a key has a version, and returns the version of the first.
	// With no key it has no condition.
	Write func(ctx context.Context, ifKey string, ifVersion int64, entries []backend.Entry) (int64, error)
	Get   func(ctx context.Context, key string) error
	// Scan returns the keys that begin with a prefix, and reads their values if it is told to.
	Scan func(ctx context.Context, prefix string, values bool) ([]string, error)
}

// A bareKV sends writes of the same size as kctl's, with as many in flight, each with a fence key of its own.
type bareKV struct {
	KVClient
	work            Work
	batchSize       int
	batchBytes      int
	inFlight        int
	fences          chan bareFence
	appendedChunks  int
	readsEachByName bool
}

type bareFence struct {
	key     string
	version int64
}

const barePrefix = "bare/data/"

// NewKV returns the Bare that makes the requests of package kv through a client.
func NewKV(b *testing.B, c *testcluster.Cluster, client KVClient, work Work) Bare {
	setting := func(key string) int {
		n, err := strconv.Atoi(c.Store.Report().Settings[key])
		must(b, err)
		return n
	}
	const fences = kv.MaxInFlight
	bare := &bareKV{
		KVClient:        client,
		work:            work,
		batchSize:       setting(modes.BatchSizeKey),
		batchBytes:      setting("batch_bytes"),
		inFlight:        setting(modes.InFlightKey),
		fences:          make(chan bareFence, fences),
		readsEachByName: c.Config.Mode == modes.Classic,
	}
	for i := range fences {
		key := fmt.Sprint("bare/fence/", i)
		version, err := client.Write(b.Context(), "", 0, []backend.Entry{testcluster.Put(key, "1")})
		must(b, err)
		bare.fences <- bareFence{key: key, version: version}
	}

	// A barrier rewrites the lease and every fence key, and a confirmation only the lease.
	lease := testcluster.Put("bare/lease", "1")
	barrier := append(testcluster.Fill("bare/barrier", fences, 1), lease)
	fence := func(ctx context.Context) error { return bare.write(ctx, barrier) }
	confirm := func(ctx context.Context) error { return bare.write(ctx, []backend.Entry{lease}) }
	get := func(ctx context.Context) error { return client.Get(ctx, lease.Key) }
	if c.Config.Mode == modes.LogMode {
		return Bare{Commit: bare.appendChunks, Read: bare.readChunks, Fence: fence, Get: get}
	}
	return Bare{Commit: bare.writeKeys, Read: bare.readKeys, Fence: fence, Confirm: confirm}
}

func (c *bareKV) write(ctx context.Context, entries []backend.Entry) error {
	fence := <-c.fences
	defer func() { c.fences <- fence }()
	_, err := c.Write(ctx, fence.key, fence.version, entries)
	return err
}

func (c *bareKV) writeKeys(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(c.inFlight)
	for entries := range slices.Chunk(c.work.Entries, c.batchSize) {
		group.Go(func() error {
			prefixed := make([]backend.Entry, len(entries))
			for i, e := range entries {
				prefixed[i] = backend.Entry{Key: barePrefix + e.Key, Value: e.Value}
			}
			return c.write(ctx, prefixed)
		})
	}
	return group.Wait()
}

func (c *bareKV) readKeys(ctx context.Context) error {
	keys, err := c.Scan(ctx, barePrefix, !c.readsEachByName)
	if err != nil {
		return err
	}
	if len(keys) != len(c.work.Entries) {
		return fmt.Errorf("read %d of %d keys", len(keys), len(c.work.Entries))
	}
	if !c.readsEachByName {
		return nil
	}
	return c.getAll(ctx, keys, c.inFlight)
}

func (c *bareKV) getAll(ctx context.Context, keys []string, inFlight int) error {
	var group errgroup.Group
	group.SetLimit(inFlight)
	for _, key := range keys {
		group.Go(func() error { return c.Get(ctx, key) })
	}
	return group.Wait()
}

func bareChunk(i int) string { return fmt.Sprintf("%s%016d", barePrefix, i) }

// appendChunks sends the last write, which moves the tail, once the others have landed.
func (c *bareKV) appendChunks(ctx context.Context) error {
	var entries []backend.Entry
	for _, chunk := range c.work.Chunks {
		entries = append(entries, backend.Entry{Key: bareChunk(c.appendedChunks), Value: chunk})
		c.appendedChunks++
	}
	writes := slices.Collect(slices.Chunk(entries, c.batchBytes/backend.MaxChunkBytes))
	last := len(writes) - 1

	var group errgroup.Group
	for _, entries := range writes[:last] {
		group.Go(func() error { return c.write(ctx, entries) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return c.write(ctx, append(writes[last], testcluster.Put("bare/tail", "1")))
}

func (c *bareKV) readChunks(ctx context.Context) error {
	const chunksInFlight = 8 // as in kctl
	var keys []string
	for i := range c.work.Chunks {
		keys = append(keys, bareChunk(i))
	}
	return c.getAll(ctx, keys, chunksInFlight)
}
