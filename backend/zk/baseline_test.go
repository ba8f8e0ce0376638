package zk

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/backend/internal/baseline"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
)

func BenchmarkBaseline(b *testing.B) { baseline.Run(b, Driver(), newBare) }

// bare is the library with nothing of kctl around it: one version check in each multi, as in Kafka.
type bare struct {
	conn     *zk.Conn
	settings modes.Settings
	work     baseline.Work
	commits  int
}

const (
	bareEpoch = "/epoch"
	bareTail  = "/tail"
	bareKeys  = "/keys"
)

func newBare(b *testing.B, c *testcluster.Cluster, addr string, work baseline.Work) baseline.Bare {
	s := c.Store.(*store)
	conn, _, err := zk.Connect([]string{addr}, bulkTimeout(s.ensemble.timeout), zk.WithLogger(log.New(io.Discard, "", 0)))
	must(b, err)
	b.Cleanup(conn.Close)
	testcluster.Eventually(b, func() error {
		_, err := conn.Multi(bareCreate(bareEpoch, nil), bareCreate(bareTail, nil), bareCreate(bareKeys, nil))
		return err
	})
	client := &bare{conn: conn, settings: s.settings, work: work}
	if s.settings.Mode == modes.LogMode {
		return baseline.Bare{Commit: client.appendChunks, Load: client.readChunks, Locate: client.locate}
	}
	if s.settings.Mode == modes.Classic {
		return baseline.Bare{Commit: client.writeKeys, Load: client.readKeys}
	}
	// The library has no multiRead, so this side borrows the wire format, on a session that is already open.
	one := s.ensemble
	one.servers = []string{addr}
	plain := newClient(one, host.Dial, slog.New(slog.DiscardHandler))
	b.Cleanup(plain.close)
	reader := sync.OnceValue(func() *multiReader {
		beside, err := plain.bulk.await(b.Context())
		must(b, err)
		r, err := openMultiReader(b.Context(), beside)
		must(b, err)
		return r
	})
	return baseline.Bare{Commit: client.writeKeys, Load: func(context.Context) error {
		names, err := reader().children([]string{bareKeys})
		if err != nil {
			return err
		}
		return reader().data(len(names), func(i int) string { return bareKeys + "/" + names[i] }, func(int, []byte) bool { return true })
	}}
}

func bareCreate(path string, value []byte) *zk.CreateRequest {
	return &zk.CreateRequest{Path: path, Data: value, Acl: zk.WorldACL(zk.PermAll)}
}

func bareFence() multi { return multi{&zk.CheckVersionRequest{Path: bareEpoch}} }

func (c *bare) writeKeys(context.Context) error {
	c.commits++
	var group errgroup.Group
	group.SetLimit(c.settings.InFlight)
	for batch := range slices.Chunk(c.work.Entries, c.settings.Ops) {
		group.Go(func() error {
			m := bareFence()
			for _, e := range batch {
				if path := bareKeys + "/" + e.Key; c.commits == 1 {
					m = append(m, bareCreate(path, e.Value))
				} else {
					m = append(m, &zk.SetDataRequest{Path: path, Data: e.Value, Version: anyVersion})
				}
			}
			_, err := c.conn.Multi(m...)
			return err
		})
	}
	return group.Wait()
}

func (c *bare) readKeys(context.Context) error {
	names, _, err := c.conn.Children(bareKeys)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(c.settings.Reads)
	for _, name := range names {
		group.Go(func() error { return c.get(bareKeys + "/" + name) })
	}
	return group.Wait()
}

func (c *bare) get(path string) error {
	_, _, err := c.conn.Get(path)
	return err
}

func bareChunk(commit, i int) string { return fmt.Sprint(bareKeys, "/", commit, "-", i) }

func (c *bare) appendChunks(context.Context) error {
	c.commits++
	for i, chunk := range c.work.Chunks {
		tail := &zk.SetDataRequest{Path: bareTail, Version: int32((c.commits-1)*len(c.work.Chunks) + i)}
		if _, err := c.conn.Multi(append(bareFence(), tail, bareCreate(bareChunk(c.commits, i), chunk))...); err != nil {
			return err
		}
	}
	return nil
}

func (c *bare) locate(context.Context) error {
	if _, err := c.conn.Multi(bareFence()...); err != nil {
		return err
	}
	return c.get(bareTail)
}

func (c *bare) readChunks(context.Context) error {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range c.work.Chunks {
		group.Go(func() error { return c.get(bareChunk(1, i)) })
	}
	return group.Wait()
}
