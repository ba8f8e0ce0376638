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
	"github.com/kctl/kctl/backend/internal/baseline"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func BenchmarkBaseline(b *testing.B) { baseline.Run(b, Driver(), bare) }

// BenchmarkCompaction shows what kctl's local etcd gains by compacting between bursts: it times a burst
// alone, and one that begins as the history of the last is compacted.
func BenchmarkCompaction(b *testing.B) {
	const keys = 60_000 // those that a shutdown rewrites at 100,000 partitions
	c := testcluster.Start(b, Driver(), testcluster.Config{Quorum: 3, Keys: 2 * keys, Direct: true, FailureTimeout: 5 * time.Second})
	client := bare(b, c, c.Store.(*store).target.addrs[0], baseline.Work{Entries: testcluster.Fill("partition", keys, 64)})
	etcd := admin(b, c)
	compact := func(opts ...clientv3.CompactOption) {
		reply, err := etcd.Put(b.Context(), "/bare/mark", "")
		must(b, err)
		_, err = etcd.Compact(b.Context(), reply.Header.Revision, opts...)
		must(b, err)
	}
	burst := func() time.Duration {
		began := time.Now()
		must(b, client.Commit(b.Context()))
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

// bare is etcd's own client, with txns of the same size and as many in flight.
func bare(b *testing.B, c *testcluster.Cluster, addr string, work baseline.Work) baseline.Bare {
	const prefix, fence = "/bare/data/", "/bare/fence"
	s := c.Store.(*store)
	etcd := connect(b, clientv3.Config{Endpoints: []string{addr}, MaxCallSendMsgSize: s.tuning().MaxRequestBytes})
	_, err := etcd.Put(b.Context(), fence, "1")
	must(b, err)
	write := func(ctx context.Context, entries []backend.Entry) error {
		ops := make([]clientv3.Op, len(entries))
		for i, e := range entries {
			ops[i] = clientv3.OpPut(prefix+e.Key, string(e.Value))
		}
		reply, err := etcd.Txn(ctx).If(clientv3.Compare(clientv3.Value(fence), "=", "1")).Then(ops...).Commit()
		if err == nil && !reply.Succeeded {
			return backend.ErrFenced
		}
		return err
	}
	read := func(ctx context.Context, key string) error {
		reply, err := etcd.Get(ctx, key, clientv3.WithSerializable())
		if err == nil && len(reply.Kvs) == 0 {
			return errors.New(key + " is missing")
		}
		return err
	}

	if s.settings.Mode == modes.LogMode {
		name, seq := func(i int) string { return fmt.Sprintf("%016d", i) }, 0
		return baseline.Bare{
			Commit: func(ctx context.Context) error {
				for chunks := range slices.Chunk(work.Chunks, s.settings.Bytes/backend.MaxChunkBytes) {
					var entries []backend.Entry
					for _, chunk := range chunks {
						entries, seq = append(entries, backend.Entry{Key: name(seq), Value: chunk}), seq+1
					}
					if err := write(ctx, entries); err != nil {
						return err
					}
				}
				return nil
			},
			Locate: func(ctx context.Context) error {
				return errors.Join(write(ctx, []backend.Entry{{Key: "tail"}}), read(ctx, prefix+"tail"))
			},
			Load: func(ctx context.Context) error {
				return each(len(work.Chunks), s.settings.Reads, func(i int) error { return read(ctx, prefix+name(i)) })
			},
		}
	}
	txns := slices.Collect(slices.Chunk(work.Entries, s.settings.Ops))
	return baseline.Bare{
		Commit: func(ctx context.Context) error {
			return each(len(txns), s.settings.InFlight, func(i int) error { return write(ctx, txns[i]) })
		},
		Load: func(ctx context.Context) error {
			request := under(prefix).request()
			request.KeysOnly = s.settings.Mode == modes.Classic
			stream, err := pb.NewKVClient(etcd.ActiveConnection()).RangeStream(ctx, request, grpc.MaxCallRecvMsgSize(math.MaxInt32))
			var keys [][]byte
			for err == nil {
				var reply *pb.RangeStreamResponse
				reply, err = stream.Recv()
				for _, kv := range reply.GetRangeResponse().GetKvs() {
					keys = append(keys, kv.Key)
				}
			}
			if !errors.Is(err, io.EOF) || len(keys) != len(work.Entries) {
				return fmt.Errorf("read %d keys: %w", len(keys), err)
			}
			if !request.KeysOnly {
				return nil
			}
			return each(len(keys), s.settings.Reads, func(i int) error { return read(ctx, string(keys[i])) })
		},
	}
}

// each runs tasks 0 to n-1, so many at a time.
func each(n, atOnce int, task func(int) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return task(i) })
	}
	return group.Wait()
}
