package etcd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/server/v3/storage"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/internal/wait"
)

// An etcd that exceeds its quota turns read-only for all its clients.
// This file keeps kctl from doing that to the user's etcd, and leaves room for Erase too.

const (
	// revisionBytes is about what a put or a deletion takes in etcd's database, besides its key and value.
	revisionBytes = 64
	// A partition's name and value are about this long.
	nameBytes  = 32
	valueBytes = 48
	// measureInterval is well over the 100 ms for which etcd keeps a write out of its database's size.
	measureInterval = 500 * time.Millisecond
)

// configuredQuota is 0 unless the user has set a quota.
func (s *store) configuredQuota() int64 {
	return int64(s.config.Options.Int(client.QuotaKey))
}

// fullest returns the server that has the least room. Its Quota is the one that kctl keeps to.
func fullest(servers []client.Server, configuredQuota int64) client.Server {
	servers = slices.Clone(servers)
	for i := range servers {
		quota := cmp.Or(servers[i].Quota, configuredQuota, storage.DefaultQuotaBytes)
		if configuredQuota != 0 {
			quota = min(quota, configuredQuota)
		}
		servers[i].Quota = quota
	}

	room := func(s client.Server) int64 { return sizeLimit(s) - s.Size }
	return slices.MinFunc(servers, func(a, b client.Server) int { return cmp.Compare(room(a), room(b)) })
}

// sizeLimit leaves a margin for other clients, and for the pages that etcd copies as it writes.
func sizeLimit(s client.Server) int64 {
	leastMargin := min(s.Quota/2, 16<<20)
	return s.Quota - max(s.Quota/10, leastMargin)
}

// A quotaError stops a node as damaged data does, without saying that the data is damaged.
type quotaError struct {
	server client.Server
	need   int64
}

func (e quotaError) Error() string {
	mib := func(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }
	s := e.server
	return fmt.Sprintf("etcd at %s is too near its quota: it holds %s (%s in use) of %s, kctl stops at %s, "+
		"and needs %s more to write and later erase its keys; compact and defragment it, "+
		"raise its --quota-backend-bytes, or use fewer partitions",
		s.Addr, mib(s.Size), mib(s.SizeInUse), mib(s.Quota), mib(sizeLimit(s)), mib(e.need))
}

func (quotaError) Is(target error) bool { return target == backend.ErrUnusable }

// tombstoneBytes is what deleting one key adds, until the user compacts.
func tombstoneBytes(keys layout) int64 {
	return int64(revisionBytes + len(keys.space(modes.Data)) + nameBytes)
}

// checkRoom refuses a new cluster whose keys could not be written even once, and then erased.
func (s *store) checkRoom() error {
	findings := s.findings.Load()
	if findings == nil {
		return nil
	}

	keys := int64(s.config.Keys)
	need := keys * valueBytes
	if s.settings.Mode != modes.LogMode {
		// Besides its value, a put takes as much as a tombstone.
		need += keys * 2 * tombstoneBytes(s.layout)
	}
	server := fullest(findings.Servers, s.configuredQuota())
	if max(server.Size, server.SizeInUse+need) > sizeLimit(server) {
		return quotaError{server: server, need: need}
	}
	return nil
}

// A budget keeps a controller's writes below the quota. It measures the servers in the background,
// and estimates what has been written since.
type budget struct {
	client          *client.Client
	layout          layout
	configuredQuota int64

	spent  atomic.Int64 // the estimate of all that has been written
	latest wait.Value[measurement]
}

type measurement struct {
	server     client.Server // the fullest; zero before the first measurement
	counted    int64         // how much of spent is in the server's size
	eraseBytes int64         // what Erase would add
}

// keepMeasuring runs until the client stops.
func (b *budget) keepMeasuring() {
	ctx := b.client.Context()
	var counted int64
	for ctx.Err() == nil {
		if m, err := b.measure(ctx); err == nil {
			m.counted = counted
			b.latest.Set(m)
		}
		// What has been spent by now will be in the size that is read after the pause.
		counted = b.spent.Load()
		wait.For(ctx, measureInterval)
	}
}

func (b *budget) measure(ctx context.Context) (measurement, error) {
	findings, err := b.client.Poll(ctx, b.layout.marker())
	if err != nil {
		return measurement{}, err
	}
	server := fullest(findings.Servers, b.configuredQuota)
	eraseBytes, err := b.eraseBytes(ctx, server)
	return measurement{server: server, eraseBytes: eraseBytes}, err
}

// eraseBytes estimates what Erase would add. It counts the keys only if it must, since etcd walks them all for that.
func (b *budget) eraseBytes(ctx context.Context, server client.Server) (int64, error) {
	if server.Size < sizeLimit(server)/3 {
		return server.Size, nil // This is an upper bound, and there is room for it.
	}
	previous, _ := b.latest.Get()
	if server.Size == previous.server.Size && server.SizeInUse == previous.server.SizeInUse {
		return previous.eraseBytes, nil
	}

	keys, err := b.client.Count(ctx, server, client.Prefix(b.layout.space(modes.Data)))
	return keys * tombstoneBytes(b.layout), err
}

// spend admits a write at once unless the estimate has reached the limit. It then waits for a
// measurement that includes every earlier write, and refuses if there is still no room.
func (b *budget) spend(ctx context.Context, lease *client.Lease, prefix string, ops []backend.Entry) error {
	var cost int64
	for _, op := range ops {
		// The key counts twice: for this write, and for the tombstone that Erase leaves.
		cost += int64(2*(revisionBytes+len(prefix)+len(op.Key)) + len(op.Value))
	}

	for {
		m, measuredAgain := b.latest.Get()
		spent := b.spent.Load()
		need := spent - m.counted + cost + m.eraseBytes
		if m.server.Size+need <= sizeLimit(m.server) {
			if b.spent.CompareAndSwap(spent, spent+cost) {
				return nil
			}
			continue
		}

		measured := m.server.Quota != 0
		if measured && m.counted == spent {
			return quotaError{server: m.server, need: need}
		}
		select {
		case <-measuredAgain:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-lease.Context().Done():
			return context.Cause(lease.Context())
		}
	}
}
