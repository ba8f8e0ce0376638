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

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/baseline"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/zk/internal/client"
	"github.com/kctl/kctl/internal/host"
)

func BenchmarkBaseline(b *testing.B) { baseline.Run(b, Driver(), newBare) }

const (
	bareEpoch = "/epoch"
	bareTail  = "/tail"
	bareKeys  = "/keys"
)

// bare is the library with nothing of kctl around it. It makes one version check in each multi, as Kafka does.
type bare struct {
	conn    *zk.Conn
	limits  modes.Limits
	work    baseline.Work
	commits int
}

func newBare(b *testing.B, c *testcluster.Cluster, addr string, work baseline.Work) baseline.Bare {
	s := c.Store.(*store)
	silent := zk.WithLogger(log.New(io.Discard, "", 0))
	conn, _, err := zk.Connect([]string{addr}, client.DataTimeout(s.servers.SessionTimeout), silent)
	must(b, err)
	b.Cleanup(conn.Close)
	testcluster.Eventually(b, func() error {
		_, err := conn.Multi(bareCreate(bareEpoch, nil), bareCreate(bareTail, nil), bareCreate(bareKeys, nil))
		return err
	})

	plain := &bare{conn: conn, limits: s.settings.Limits, work: work}
	both := baseline.Bare{
		Commit:  plain.writeKeys,
		Read:    plain.readKeys,
		Fence:   plain.fence,
		Confirm: plain.fence,
		Get:     func(context.Context) error { return plain.get(bareTail) },
	}
	switch s.settings.Mode {
	case modes.LogMode:
		both.Commit = plain.appendChunks
		both.Read = plain.readChunks
	case modes.Batched:
		both.Read = bareMultiRead(b, s.servers, addr)
	}
	return both
}

// bareMultiRead returns a load that borrows kctl's wire format, since the library has no multiRead.
// Unlike kctl's loads, all of its loads share one session.
func bareMultiRead(b *testing.B, servers client.Config, addr string) func(context.Context) error {
	servers.Addrs = []string{addr}
	c := client.New(servers, host.Dial, slog.New(slog.DiscardHandler))
	b.Cleanup(c.Close)
	open := sync.OnceValue(func() *client.MultiReader {
		conn, err := c.Data.Await(b.Context())
		must(b, err)
		reader, err := client.OpenMultiReader(b.Context(), conn)
		must(b, err)
		return reader
	})

	return func(context.Context) error {
		reader := open()
		names, err := reader.Children([]string{bareKeys})
		if err != nil {
			return err
		}
		path := func(i int) string { return bareKeys + "/" + names[i] }
		discard := func(int, []byte) bool { return true }
		return reader.Data(len(names), path, discard)
	}
}

func bareCreate(path string, value []byte) *zk.CreateRequest {
	return &zk.CreateRequest{Path: path, Data: value, Acl: zk.WorldACL(zk.PermAll)}
}

func bareFence() *zk.CheckVersionRequest { return &zk.CheckVersionRequest{Path: bareEpoch} }

func (c *bare) get(path string) error {
	_, _, err := c.conn.Get(path)
	return err
}

func (c *bare) writeKeys(context.Context) error {
	c.commits++
	var group errgroup.Group
	group.SetLimit(c.limits.InFlight)
	for entries := range slices.Chunk(c.work.Entries, c.limits.Ops) {
		group.Go(func() error { return c.write(entries) })
	}
	return group.Wait()
}

// write makes one fenced multi. The first commit creates the keys, and later ones set them.
func (c *bare) write(entries []backend.Entry) error {
	multi := client.Multi{bareFence()}
	for _, e := range entries {
		path := bareKeys + "/" + e.Key
		if c.commits == 1 {
			multi = append(multi, bareCreate(path, e.Value))
		} else {
			multi = append(multi, &zk.SetDataRequest{Path: path, Data: e.Value, Version: client.AnyVersion})
		}
	}
	_, err := c.conn.Multi(multi...)
	return err
}

func (c *bare) readKeys(context.Context) error {
	names, _, err := c.conn.Children(bareKeys)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(c.limits.Reads)
	for _, name := range names {
		group.Go(func() error { return c.get(bareKeys + "/" + name) })
	}
	return group.Wait()
}

func bareChunk(commit, i int) string { return fmt.Sprint(bareKeys, "/", commit, "-", i) }

func (c *bare) appendChunks(context.Context) error {
	appendedBefore := c.commits * len(c.work.Chunks)
	c.commits++
	for i, chunk := range c.work.Chunks {
		moveTail := &zk.SetDataRequest{Path: bareTail, Version: int32(appendedBefore + i)}
		if _, err := c.conn.Multi(bareFence(), moveTail, bareCreate(bareChunk(c.commits, i), chunk)); err != nil {
			return err
		}
	}
	return nil
}

func (c *bare) fence(context.Context) error {
	_, err := c.conn.Multi(bareFence())
	return err
}

func (c *bare) readChunks(context.Context) error {
	const chunksInFlight = 8 // as in kctl
	var group errgroup.Group
	group.SetLimit(chunksInFlight)
	for i := range c.work.Chunks {
		group.Go(func() error { return c.get(bareChunk(1, i)) })
	}
	return group.Wait()
}
