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
	bareTail = "/tail"
	// bareChroot is as long as kctl's, since a server's time for a znode depends on its path.
	bareChroot = "/bare"
)

// bare is the library with nothing of kctl around it but the paths of the znodes.
type bare struct {
	conn    *zk.Conn
	layout  layout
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
	znodes := newLayout(bareChroot, c.Config, zk.WorldACL(zk.PermAll))
	setUp := client.Multi{bareCreate(bareTail, nil), bareCreate(bareChroot, nil)}
	testcluster.Eventually(b, func() error {
		_, err := conn.Multi(append(setUp, znodes.createAll(nil)...)...)
		return err
	})

	plain := &bare{conn: conn, layout: znodes, limits: s.settings.Limits, work: work}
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
		both.Read = bareMultiRead(b, s.servers, addr, znodes)
	}
	return both
}

// bareMultiRead returns a load that borrows kctl's wire format, since the library has no multiRead.
// Unlike kctl's loads, all of its loads share one session.
func bareMultiRead(b *testing.B, servers client.Config, addr string, znodes layout) func(context.Context) error {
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
		names, err := reader.Children(znodes.buckets[modes.Data])
		if err != nil {
			return err
		}
		path := func(i int) string { return znodes.key(modes.Data, names[i]) }
		discard := func(int, []byte) bool { return true }
		return reader.Data(len(names), path, discard)
	}
}

func bareCreate(path string, value []byte) *zk.CreateRequest {
	return &zk.CreateRequest{Path: path, Data: value, Acl: zk.WorldACL(zk.PermAll)}
}

// checks has the two checks of kctl's own.
func (c *bare) checks() client.Multi {
	return client.Multi{
		&zk.CheckVersionRequest{Path: c.layout.epoch},
		&zk.CheckVersionRequest{Path: c.layout.members, Version: client.AnyVersion},
	}
}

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
	multi := c.checks()
	for _, e := range entries {
		path := c.layout.key(modes.Data, e.Key)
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
	buckets := c.layout.buckets[modes.Data]
	lists := make([][]string, len(buckets))
	var listing errgroup.Group
	for i, bucket := range buckets {
		listing.Go(func() (err error) {
			lists[i], _, err = c.conn.Children(bucket)
			return err
		})
	}
	if err := listing.Wait(); err != nil {
		return err
	}

	var group errgroup.Group
	group.SetLimit(c.limits.Reads)
	for _, name := range slices.Concat(lists...) {
		group.Go(func() error { return c.get(c.layout.key(modes.Data, name)) })
	}
	return group.Wait()
}

func (c *bare) chunk(commit, i int) string {
	return c.layout.key(modes.Log, fmt.Sprint(commit, "-", i))
}

// appendChunks sends the last chunk, with the move of the tail, once the others have landed.
func (c *bare) appendChunks(context.Context) error {
	moveTail := &zk.SetDataRequest{Path: bareTail, Version: int32(c.commits)}
	c.commits++
	creating := func(i int) client.Multi {
		return append(c.checks(), bareCreate(c.chunk(c.commits, i), c.work.Chunks[i]))
	}

	last := len(c.work.Chunks) - 1
	var group errgroup.Group
	for i := range last {
		group.Go(func() error {
			_, err := c.conn.Multi(creating(i)...)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	_, err := c.conn.Multi(append(creating(last), moveTail)...)
	return err
}

func (c *bare) fence(context.Context) error {
	_, err := c.conn.Multi(c.checks()...)
	return err
}

func (c *bare) readChunks(context.Context) error {
	const chunksInFlight = 8 // as in kctl
	var group errgroup.Group
	group.SetLimit(chunksInFlight)
	for i := range c.work.Chunks {
		group.Go(func() error { return c.get(c.chunk(1, i)) })
	}
	return group.Wait()
}
