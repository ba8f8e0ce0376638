package etcd

import (
	"fmt"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/etcd/internal/etcdtest"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestControllerStopsBeforeTheQuotaOfTheUsersEtcd(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		mode             string
		keys, valueBytes int // of each commit
		olderRelease     bool
	}{
		"ManyNewKeys":            {mode: modes.Batched, keys: 2000, valueBytes: 10},
		"LargeChunks":            {mode: modes.LogMode, keys: 4, valueBytes: 100_000},
		"QuotaIsOnlyInItsGauges": {mode: modes.Batched, keys: 100, valueBytes: 4000, olderRelease: true},
	}
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root, options := etcdtest.Start(t, etcdtest.SmallQuota)
			if test.olderRelease {
				older := &etcdtest.OlderRelease{Root: root}
				options = backend.Options{client.EndpointsKey: older.Serve(t)}
			}
			c := start(t, testcluster.Config{Mode: test.mode, Keys: 1000, Options: options})
			controller := electFirst(t, c)
			ctx := testcluster.Context(t)

			var err error
			for i := 0; err == nil; i++ {
				group := testcluster.Fill(fmt.Sprint("k", i), test.keys, test.valueBytes)
				_, err = controller.Commit(ctx, testcluster.NewBatch(group))
			}
			wantError(t, err, backend.ErrUnusable, "too near its quota", "of 8.0 MiB", "--quota-backend-bytes")

			await(t, controller.Done(), "the term to end")
			must(t, controller.Resign(ctx))
			_, err = controller.Node.Campaign(ctx)
			wantError(t, err, backend.ErrUnusable, "too near its quota")

			testcluster.Close(t, controller.Node)
			must(t, c.Store.Erase(ctx))
			wantEmpty(t, root)
			wantUsedButWritable(t, root)
		})
	}
}

// wantUsedButWritable expects that kctl has used a fair part of the small quota, and has left room for others.
func wantUsedButWritable(t *testing.T, root *clientv3.Client) {
	t.Helper()
	const quota = etcdtest.SmallQuota
	ctx := testcluster.Context(t)
	endpoint := root.Endpoints()[0]
	_, err := root.HashKV(ctx, endpoint, 0) // This commits the database, so that its size is up to date.
	must(t, err)
	put(t, root, "/theirs", "still writable")

	status, err := root.Status(ctx, endpoint)
	must(t, err)
	if len(status.Errors) > 0 || status.DbSize < quota/8 || status.DbSize > quota*7/8 {
		t.Errorf("etcd holds %d bytes of %d, and reports %v", status.DbSize, quota, status.Errors)
	}
}

func TestClusterThatCannotFitIsRefusedBeforeItWrites(t *testing.T) {
	t.Parallel()
	root, options := etcdtest.Start(t, 64<<20)
	readyFor := func(keys int, o backend.Options) error {
		return configure(t, backend.Config{ClusterID: "a", Keys: keys, Options: o}).Ready(testcluster.Context(t))
	}

	wantError(t, readyFor(1_000_000, options), backend.ErrUnusable, "of 64.0 MiB", "fewer partitions")
	wantError(t, readyFor(100_000, with(options, client.QuotaKey, "16777216")), backend.ErrUnusable, "of 16.0 MiB")
	wantEmpty(t, root)

	must(t, readyFor(100_000, options))
	// A cluster that is there already is not refused, since etcd may hold its keys already.
	must(t, readyFor(1_000_000, options))
}

func TestExhaustedQuotaFailsClearlyAndLosesNothing(t *testing.T) {
	t.Parallel()
	c := start(t, testcluster.Config{Options: backend.Options{client.QuotaKey: "2000000"}})
	controller := electFirst(t, c)

	want := testcluster.Data{}
	var failed testcluster.Group
	var err error
	for i := range 1000 {
		group := testcluster.Fill(fmt.Sprint("k", i), 1, 100_000)
		_, err = controller.Commit(testcluster.Context(t), testcluster.NewBatch(group))
		if err != nil {
			failed = group
			break
		}
		want.Apply(group)
	}
	if err == nil {
		t.Fatal("100 MB fitted into a quota of 2 MB")
	}
	wantError(t, err, backend.ErrUnknownOutcome, "space exceeded", client.QuotaKey)

	wantNothingLost := func(got testcluster.Data) {
		t.Helper()
		delete(got, failed[0].Key) // The commit that failed may have landed.
		must(t, got.Diff(want))
	}
	must(t, controller.Node.State.Data().Diff(want))
	wantNothingLost(stored(t, c.Store))

	// Raising the quota and restarting, as the error advises, lets the cluster go on.
	testcluster.Close(t, controller.Node)
	c.KillMember(t, 0)
	c.Config.Options = with(c.Config.Options, client.QuotaKey, "200000000")
	reconfigure(t, c)
	c.RestartMembers(t)
	controller = electFirst(t, c)
	wantNothingLost(controller.Node.State.Data())
	commit(t, controller, want, testcluster.Fill("after", 1, 100_000))
}
