package etcd

import (
	"errors"
	"fmt"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

const smallQuota = 8 << 20

func TestControllerStopsBeforeTheQuotaOfTheUsersEtcd(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		mode         string
		keys, bytes  int
		olderRelease bool
	}{
		"ManyNewKeys":            {modes.Batched, 2000, 10, false},
		"LargeChunks":            {modes.LogMode, 4, 100_000, false},
		"QuotaIsOnlyInItsGauges": {modes.Batched, 100, 4000, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root, options := usersEtcd(t, smallQuota)
			options[prefixKey] = "/apps/kctl"
			if c.olderRelease {
				options = backend.Options{endpointsKey: olderRelease(t, root, nil)}
			}
			cluster := testcluster.Start(t, Driver(), testcluster.Config{Mode: c.mode, Keys: 1000, Options: options, FailureTimeout: calm})
			testcluster.Open(t, cluster.Controllers[0])
			l, ctx := testcluster.Elect(t, cluster.Controllers[0]), testcluster.Context(t)
			var err error
			for i := 0; err == nil; i++ {
				_, err = l.Commit(ctx, testcluster.NewBatch(testcluster.Fill(fmt.Sprint("k", i), c.keys, c.bytes)))
			}
			wantError(t, err, backend.ErrUnusable, "too near its quota", "of 8.0 MiB", "--quota-backend-bytes")
			await(t, l.Done(), "the term to end")
			must(t, l.Resign(ctx))
			_, err = l.Node.Campaign(ctx)
			wantError(t, err, backend.ErrUnusable, "too near its quota")

			testcluster.Close(t, l.Node)
			must(t, cluster.Store.Erase(ctx))
			if left := keysUnder(t, root, ""); len(left) > 0 {
				t.Errorf("%d keys are left", len(left))
			}
			_, err = root.HashKV(ctx, root.Endpoints()[0], 0) // which commits the database
			must(t, err)
			_, err = root.Put(ctx, "/theirs", "still writable")
			must(t, err)
			status, err := root.Status(ctx, root.Endpoints()[0])
			must(t, err)
			if len(status.Errors) > 0 || status.DbSize < smallQuota/8 || status.DbSize > smallQuota*7/8 {
				t.Errorf("etcd holds %d bytes of %d, and reports %v", status.DbSize, smallQuota, status.Errors)
			}
		})
	}
}

func TestClusterThatCannotFitIsRefusedBeforeItWrites(t *testing.T) {
	t.Parallel()
	root, options := usersEtcd(t, 64<<20)
	options[prefixKey] = "/apps/kctl"
	ready := func(keys int, o backend.Options) error {
		s, err := Driver().Configure(backend.Config{ClusterID: "a", Keys: keys, Options: o, FailureTimeout: calm})
		return errors.Join(err, s.Ready(testcluster.Context(t)))
	}
	wantError(t, ready(1_000_000, options), backend.ErrUnusable, "of 64.0 MiB", "fewer partitions")
	wantError(t, ready(100_000, with(options, quotaKey, "16777216")), backend.ErrUnusable, "of 16.0 MiB")
	if left := keysUnder(t, root, ""); len(left) > 0 {
		t.Errorf("the refusals left %v", left)
	}
	must(t, ready(100_000, options))
	must(t, ready(1_000_000, options)) // a cluster that is there already may have its keys
}
