package nats

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/testing/testcert"
)

const password = "hunter2"

// startOwn starts a server that stands for the user's own, and that wants a password.
func startOwn(t *testing.T, edit func(*server.Options)) (*server.Server, backend.Options) {
	options := &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, HTTPHost: "127.0.0.1", HTTPPort: server.RANDOM_PORT,
		JetStream: true, StoreDir: t.TempDir(), Username: "me", Password: password, NoSigs: true,
	}
	edit(options)
	own, err := server.NewServer(options)
	must(t, err)
	own.Start()
	t.Cleanup(func() {
		own.Shutdown()
		own.WaitForShutdown()
	})
	if !own.ReadyForConnections(testcluster.Timeout) {
		t.Fatal("the server did not start")
	}
	return own, backend.Options{"servers": own.Addr().String(), "user": "me", "password": password}
}

func stock(*server.Options) {}

func configure(t *testing.T, options backend.Options, changes backend.Options) backend.Store {
	t.Helper()
	options = maps.Clone(options)
	maps.Copy(options, changes)
	store, err := Driver().Configure(backend.Config{ClusterID: "c", FailureTimeout: 5 * time.Second, Options: options})
	must(t, err)
	return store
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), password) {
		t.Errorf("got %v, want %q and no password", err, text)
	}
}

func TestKctlKeepsToItsStreamAndRemovesOnlyThat(t *testing.T) {
	own, options := startOwn(t, stock)
	ctx := testcluster.Context(t)
	client, err := nats.Connect(own.ClientURL(), nats.UserInfo("me", password))
	must(t, err)
	defer client.Close()
	js, err := jetstream.New(client)
	must(t, err)
	_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: "theirs", Subjects: []string{"orders.>"}})
	must(t, err)

	theirs := configure(t, options, backend.Options{"stream": "theirs"})
	wantError(t, theirs.Ready(ctx), "holds data that is not kctl's")
	must(t, theirs.Erase(ctx))
	mine := configure(t, options, nil)
	must(t, mine.Ready(ctx))
	must(t, mine.Erase(ctx))

	var left []string
	for name := range js.StreamNames(ctx).Name() {
		left = append(left, name)
	}
	if fmt.Sprint(left) != "[theirs]" {
		t.Errorf("the streams are %v", left)
	}
}

func TestAServerThatMayNotSyncGetsAWarning(t *testing.T) {
	for _, c := range []struct {
		syncs, monitored bool
		want             string
	}{
		{syncs: false, monitored: true, want: "This NATS syncs only every 2m0s"},
		{syncs: true, monitored: false, want: "is not known: set nats.monitors"},
		{syncs: true, monitored: true, want: ""},
	} {
		own, options := startOwn(t, func(o *server.Options) { o.SyncAlways = c.syncs })
		if c.monitored {
			options["monitors"] = own.MonitorAddr().String()
		}
		store := configure(t, options, nil)
		must(t, store.(backend.Prober).Probe(testcluster.Context(t)))

		warnings := strings.Join(store.Report().Warnings, " ")
		if !strings.Contains(warnings, c.want) || (warnings == "") != (c.want == "") {
			t.Errorf("%+v gives the warnings %q", c, warnings)
		}
	}
}

func TestAServerThatCannotBeUsedIsNamed(t *testing.T) {
	own, options := startOwn(t, stock)
	ctx := testcluster.Context(t)
	addr := options["servers"]
	wrong := configure(t, options, backend.Options{"password": "not-" + password})
	wantError(t, wrong.Ready(ctx), addr+": the login was refused")

	withoutJetStream, other := startOwn(t, func(o *server.Options) { o.JetStream = false })
	wantError(t, configure(t, other, nil).Ready(ctx), "jetstream not enabled")

	// One server of a list is enough.
	withoutJetStream.Shutdown()
	must(t, configure(t, options, backend.Options{"servers": other["servers"] + ", " + addr}).Ready(ctx))
	own.Shutdown()
	wantError(t, configure(t, options, nil).Ready(ctx), addr+": ")
}

func TestAFullServerStopsTheControllerAndLosesNothing(t *testing.T) {
	_, options := startOwn(t, func(o *server.Options) { o.JetStreamMaxStore = 1 << 20 })
	c := testcluster.Start(t, Driver(), testcluster.Config{Options: options, FailureTimeout: time.Minute})
	ctx := testcluster.Context(t)
	testcluster.Open(t, c.Controllers[0])
	leader := testcluster.Elect(t, c.Controllers[0])

	acknowledged := testcluster.Data{}
	var err error
	for i := 0; err == nil && i < 100; i++ {
		group := testcluster.Fill(fmt.Sprint("k", i), 2, 50<<10)
		if _, err = leader.Commit(ctx, testcluster.NewBatch(group)); err == nil {
			acknowledged.Apply(group)
		}
	}
	wantError(t, err, "it is full")
	<-leader.Done()

	state := testcluster.NewState()
	must(t, c.Store.Read(ctx, state))
	// A lone server that fills up keeps the start of the batch. The commit that failed may leave that.
	stored := state.Data()
	maps.DeleteFunc(stored, func(key string, _ []byte) bool { return acknowledged[key] == nil })
	must(t, stored.Diff(acknowledged))
}

func TestAServerIsReachedWithMutualTLS(t *testing.T) {
	certs := testcert.New(t)
	_, options := startOwn(t, func(o *server.Options) {
		o.TLSConfig = certs.Config(t)
		o.TLSVerify = true
		o.TLSTimeout = testcluster.Timeout.Seconds()
	})
	ctx := testcluster.Context(t)
	wantError(t, configure(t, options, nil).Ready(ctx), "certificate")
	files := backend.Options{"ca_file": certs.CA, "cert_file": certs.Cert, "key_file": certs.Key}
	must(t, configure(t, options, files).Ready(ctx))
}

func TestAnAddressWithAPasswordIsRefusedWithoutRepeatingIt(t *testing.T) {
	for _, options := range []backend.Options{
		{"servers": "nats://me:hunter2@db:4222"},
		{"servers": "db:4222,hunter2@db:4222"},
		{"servers": "db:4222", "monitors": "http://me:hunter2@db:8222"},
	} {
		_, err := Driver().Configure(backend.Config{Options: options})
		wantError(t, err, "holds credentials")
	}
}

func TestAServerThatCannotWriteAStreamsFilesIsNotWaitedFor(t *testing.T) {
	var storeDir string
	_, options := startOwn(t, func(o *server.Options) { storeDir = o.StoreDir })
	// A file in the place of the streams' directory fails each write there, as a full disk does.
	streams := filepath.Join(storeDir, "jetstream", "$G", "streams")
	must(t, os.RemoveAll(streams))
	must(t, os.MkdirAll(filepath.Dir(streams), 0o700))
	must(t, os.WriteFile(streams, nil, 0o600))

	wantError(t, configure(t, options, nil).Ready(testcluster.Context(t)), "its disk may be full")
}
