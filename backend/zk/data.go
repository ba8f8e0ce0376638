package zk

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/zk/internal/client"
)

// data reads a cluster's metadata. It is a [modes.Store] and a [modes.Scanner].
// It also remembers which keys of [modes.Data] exist, so that a write can choose between create and setData.
type data struct {
	layout        layout
	from          client.Source
	readsInFlight int
	scans         bool // a Load reads with Scan
	// early, during a Load that scans, gives the scan's session. Only that Load's goroutine uses it.
	early <-chan openedReader

	mu sync.Mutex
	// existing is only a hint: ZooKeeper refuses a write that it has misled. It holds the hashes
	// of the names, which are small, and which the garbage collector need not scan.
	existing map[uint64]struct{}
}

func newData(l layout, from client.Source, s modes.Settings) *data {
	return &data{
		layout:        l,
		from:          from,
		readsInFlight: s.Limits.Reads,
		scans:         s.Mode == modes.Batched,
		existing:      map[uint64]struct{}{},
	}
}

func (d *data) Get(ctx context.Context, space modes.Space, name string) ([]byte, bool, error) {
	n, err := client.Read(ctx, d.from, d.layout.key(space, name), client.GetData)
	return n.Data, n.Found, err
}

func (d *data) List(ctx context.Context, space modes.Space) ([]string, error) {
	buckets := d.layout.buckets[space]
	lists := make([][]string, len(buckets))

	// A server builds all the replies before it sends one, so the first bucket says how many to ask for at once.
	var err error
	lists[0], err = d.listBucket(ctx, buckets[0])
	if err != nil {
		return nil, err
	}
	const namesInFlight = 1 << 16
	leastInFlight := min(d.readsInFlight, 16)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(leastInFlight, namesInFlight/(len(lists[0])+1)))

	for i := 1; i < len(buckets); i++ {
		group.Go(func() (err error) {
			lists[i], err = d.listBucket(ctx, buckets[i])
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	names := slices.Concat(lists...)
	if space == modes.Data {
		d.setExisting(names)
	}
	return names, nil
}

func (d *data) listBucket(ctx context.Context, path string) ([]string, error) {
	bucket, err := client.Read(ctx, d.from, path, client.GetChildren)
	if err != nil {
		return nil, err
	}
	if !bucket.Found {
		return nil, client.Missing(path)
	}
	return bucket.Children, nil
}

// Scan reads with multiRead.
func (d *data) Scan(ctx context.Context) iter.Seq2[backend.Entry, error] {
	return func(yield func(backend.Entry, error) bool) {
		if err := d.scan(ctx, yield); err != nil {
			yield(backend.Entry{}, fmt.Errorf("reading %s: %w", d.layout.space(modes.Data), err))
		}
	}
}

func (d *data) scan(ctx context.Context, yield func(backend.Entry, error) bool) error {
	reader, err := d.takeReader(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()

	names, err := reader.Children(d.layout.buckets[modes.Data])
	if err != nil {
		return err
	}
	// The names are hashed while the server works on the first reads.
	var hashing sync.WaitGroup
	defer hashing.Wait()
	hashing.Go(func() { d.setExisting(names) })

	path := func(i int) string { return d.layout.key(modes.Data, names[i]) }
	return reader.Data(len(names), path, func(i int, value []byte) bool {
		return yield(backend.Entry{Key: names[i], Value: value}, nil)
	})
}

// An openedReader is a scan's session, and the connection whose server it is on. Both are nil if it did not open.
type openedReader struct {
	reader *client.MultiReader
	beside *client.Connection
}

// openReaderEarly opens the next scan's session while the load's barrier is on its way, since each takes a quorum's
// write. The function that it returns closes a session that no scan has taken.
func (d *data) openReaderEarly(ctx context.Context) (discard func()) {
	ctx, cancel := context.WithCancel(ctx)
	early := make(chan openedReader, 1)
	d.early = early
	go func() {
		defer close(early)
		if opened, err := d.openReader(ctx); err == nil {
			early <- opened
		}
	}()
	return func() {
		d.early = nil
		cancel()
		for unused := range early {
			unused.reader.Close()
		}
	}
}

func (d *data) openReader(ctx context.Context) (openedReader, error) {
	conn, err := d.from.Await(ctx)
	if err != nil {
		return openedReader{}, err
	}
	reader, err := client.OpenMultiReader(ctx, conn)
	return openedReader{reader: reader, beside: conn}, err
}

// takeReader returns the early session if it is on the server that has answered the barrier, and so has applied it.
func (d *data) takeReader(ctx context.Context) (*client.MultiReader, error) {
	conn, err := d.from.Await(ctx)
	if err != nil {
		return nil, err
	}
	if d.early != nil {
		early, opened := <-d.early
		if opened && early.beside == conn {
			return early.reader, nil
		}
		if opened {
			early.reader.Close()
		}
	}
	return client.OpenMultiReader(ctx, conn)
}

func (d *data) AwaitTail(ctx context.Context, seen []byte) ([]byte, error) {
	for {
		tail, err := client.Read(ctx, d.from, d.layout.tail(), client.WatchDataOrAbsence)
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(tail.Data, seen) {
			return tail.Data, nil
		}
		tail.AwaitChange(ctx)
	}
}

// setExisting takes note of all the keys that Data has.
func (d *data) setExisting(names []string) {
	existing := make(map[uint64]struct{}, len(names))
	for _, name := range names {
		existing[xxhash.Sum64String(name)] = struct{}{}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.existing = existing
}

// noteLanded takes note of the keys that a txn has created and deleted.
func (d *data) noteLanded(txn modes.Txn) {
	if txn.Space != modes.Data {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, op := range txn.Ops {
		hash := xxhash.Sum64String(op.Key)
		if op.Value == nil {
			delete(d.existing, hash)
		} else {
			d.existing[hash] = struct{}{}
		}
	}
}

// guessExistence says for each of txn's keys whether it probably exists.
func (d *data) guessExistence(txn modes.Txn) []bool {
	exists := make([]bool, len(txn.Ops))
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, op := range txn.Ops {
		switch txn.Space {
		case modes.Data:
			_, exists[i] = d.existing[xxhash.Sum64String(op.Key)]
		case modes.Heads:
			exists[i] = true
		default:
			// A chunk is written once, and is deleted only after it has been listed.
			exists[i] = op.Value == nil
		}
	}
	return exists
}

// readExistence asks ZooKeeper whether each of txn's keys exists.
func (d *data) readExistence(ctx context.Context, txn modes.Txn) ([]bool, error) {
	exists := make([]bool, len(txn.Ops))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(d.readsInFlight)
	for i, op := range txn.Ops {
		group.Go(func() (err error) {
			_, exists[i], err = d.Get(ctx, txn.Space, op.Key)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return exists, nil
}
