package etcd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/etcd/internal/etcdtest"
	"github.com/kctl/kctl/backend/internal/baseline"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func BenchmarkBaseline(b *testing.B) { baseline.Run(b, Driver(), newBare) }

// BenchmarkCompaction shows what kctl's local etcd gains by compacting between bursts. It times a burst
// alone, and a burst that begins as the revisions of the last are compacted.
func BenchmarkCompaction(b *testing.B) {
	const keys = 60_000 // A shutdown rewrites this many at 100,000 partitions.
	config := testcluster.Config{Quorum: 3, Keys: 2 * keys, Direct: true, FailureTimeout: 5 * time.Second}
	c := testcluster.Start(b, Driver(), config)
	work := baseline.Work{Entries: testcluster.Fill("partition", keys, 64)}
	writer := newBare(b, c, c.Store.(*store).servers.Addrs[0], work)
	etcd := admin(b, c)

	compact := func(opts ...clientv3.CompactOption) {
		reply, err := etcd.Put(b.Context(), "/bare/mark", "")
		must(b, err)
		_, err = etcd.Compact(b.Context(), reply.Header.Revision, opts...)
		must(b, err)
	}
	burst := func() time.Duration {
		began := time.Now()
		must(b, writer.Commit(b.Context()))
		return time.Since(began)
	}

	burst()
	var alone, beside time.Duration
	for b.Loop() {
		alone += burst()
		compact()
		beside += burst()
		compact(clientv3.WithCompactPhysical())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(alone)/float64(b.N), "alone-ns/op")
	b.ReportMetric(float64(beside)/float64(b.N), "beside-ns/op")
	b.ReportMetric(float64(beside)/float64(alone), "beside/alone")
}

const (
	barePrefix = "/bare/data/"
	bareFence  = "/bare/fence"
)

// bare is etcd's own client, with txns of the same size as kctl's and as many in flight.
type bare struct {
	etcd     *clientv3.Client
	settings modes.Settings
	work     baseline.Work
	appended int // chunks
}

func newBare(b *testing.B, c *testcluster.Cluster, addr string, work baseline.Work) baseline.Bare {
	settings := c.Store.(*store).settings
	etcd := etcdtest.Connect(b, clientv3.Config{
		Endpoints:          []string{addr},
		MaxCallSendMsgSize: settings.Limits.Bytes + client.RequestSlack,
	})
	_, err := etcd.Put(b.Context(), bareFence, "1")
	must(b, err)

	plain := &bare{etcd: etcd, settings: settings, work: work}
	both := baseline.Bare{
		Commit:  plain.writeKeys,
		Read:    plain.readKeys,
		Fence:   func(ctx context.Context) error { return plain.txn(ctx, clientv3.OpPut(bareFence, "1")) },
		Confirm: plain.confirm,
		Get:     func(ctx context.Context) error { return plain.get(ctx, bareFence) },
	}
	if settings.Mode == modes.LogMode {
		both.Commit = plain.appendChunks
		both.Read = plain.readChunks
	}
	return both
}

// write makes one fenced txn.
func (c *bare) write(ctx context.Context, entries []backend.Entry) error {
	ops := make([]clientv3.Op, len(entries))
	for i, e := range entries {
		ops[i] = clientv3.OpPut(barePrefix+e.Key, string(e.Value))
	}
	return c.txn(ctx, ops...)
}

func (c *bare) txn(ctx context.Context, ops ...clientv3.Op) error {
	fence := clientv3.Compare(clientv3.Value(bareFence), "=", "1")
	reply, err := c.etcd.Txn(ctx).If(fence).Then(ops...).Commit()
	if err != nil {
		return err
	}
	if !reply.Succeeded {
		return backend.ErrFenced
	}
	return nil
}

func (c *bare) get(ctx context.Context, key string) error {
	reply, err := c.etcd.Get(ctx, key, clientv3.WithSerializable())
	if err != nil {
		return err
	}
	if len(reply.Kvs) == 0 {
		return errors.New(key + " is missing")
	}
	return nil
}

func (c *bare) writeKeys(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(c.settings.Limits.InFlight)
	for entries := range slices.Chunk(c.work.Entries, c.settings.Limits.Ops) {
		group.Go(func() error { return c.write(ctx, entries) })
	}
	return group.Wait()
}

// readKeys reads one range. In classic mode that only lists the keys, and each is then read by itself.
func (c *bare) readKeys(ctx context.Context) error {
	request := client.Prefix(barePrefix).Request()
	request.KeysOnly = c.settings.Mode == modes.Classic
	keys, err := c.streamKeys(ctx, request)
	if err != nil {
		return err
	}
	if len(keys) != len(c.work.Entries) {
		return fmt.Errorf("read %d of %d keys", len(keys), len(c.work.Entries))
	}
	if !request.KeysOnly {
		return nil
	}

	var group errgroup.Group
	group.SetLimit(c.settings.Limits.Reads)
	for _, key := range keys {
		group.Go(func() error { return c.get(ctx, string(key)) })
	}
	return group.Wait()
}

func (c *bare) streamKeys(ctx context.Context, request *pb.RangeRequest) ([][]byte, error) {
	kv := pb.NewKVClient(c.etcd.ActiveConnection())
	stream, err := kv.RangeStream(ctx, request, grpc.MaxCallRecvMsgSize(math.MaxInt32))
	if err != nil {
		return nil, err
	}

	var keys [][]byte
	for {
		reply, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return keys, nil
		}
		if err != nil {
			return nil, err
		}
		for _, found := range reply.GetRangeResponse().GetKvs() {
			keys = append(keys, found.Key)
		}
	}
}

func bareChunk(i int) string { return fmt.Sprintf("%016d", i) }

func (c *bare) appendChunks(ctx context.Context) error {
	chunksPerTxn := c.settings.Limits.Bytes / backend.MaxChunkBytes
	for chunks := range slices.Chunk(c.work.Chunks, chunksPerTxn) {
		var entries []backend.Entry
		for _, chunk := range chunks {
			entries = append(entries, backend.Entry{Key: bareChunk(c.appended), Value: chunk})
			c.appended++
		}
		if err := c.write(ctx, entries); err != nil {
			return err
		}
	}
	return nil
}

func (c *bare) confirm(ctx context.Context) error {
	_, err := c.etcd.Get(ctx, bareFence)
	return err
}

func (c *bare) readChunks(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(c.settings.Limits.Reads)
	for i := range c.work.Chunks {
		group.Go(func() error { return c.get(ctx, barePrefix+bareChunk(i)) })
	}
	return group.Wait()
}
