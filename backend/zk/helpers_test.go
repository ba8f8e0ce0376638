package zk

import (
	"errors"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/zk/internal/client"
	"github.com/kctl/kctl/backend/zk/internal/zktest"
	"github.com/kctl/kctl/internal/host"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func configure(t *testing.T, c backend.Config) *store {
	t.Helper()
	s, err := Driver().Configure(c)
	must(t, err)
	return s.(*store)
}

// external returns a store on the user's own ensemble.
func external(t *testing.T, connect string) *store {
	t.Helper()
	options := backend.Options{client.ConnectKey: connect}
	return configure(t, backend.Config{ClusterID: "mine", FailureTimeout: zktest.LongTimeout, Options: options})
}

// awaitProbed waits for a server that is starting, which may take longer than one Probe waits.
func awaitProbed(t *testing.T, s *store) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		if err := s.Probe(t.Context()); err != nil {
			return err
		}
		if s.Report().Settings["version"] == "" {
			return errors.New("the server has not told its version")
		}
		return nil
	})
}

// admin returns a client that belongs to no node, for looking at znodes and changing them by hand.
func admin(t *testing.T, s backend.Store) *client.Client {
	t.Helper()
	c, err := s.(*store).connect()
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func openBroker(t *testing.T, s backend.Store, id int32) *coordinator {
	t.Helper()
	return zktest.Open(t, s, zktest.NewBroker(t, id)).(*coordinator)
}

func openController(t *testing.T, s backend.Store, id int32) (*coordinator, *testcluster.State) {
	t.Helper()
	return openControllerVia(t, s, id, host.Dial)
}

// openControllerVia opens a controller whose connections the test chooses.
func openControllerVia(
	t *testing.T, s backend.Store, id int32, dial client.DialFunc,
) (*coordinator, *testcluster.State) {
	t.Helper()
	node, state := zktest.NewController(t, id)
	node.Dial = dial
	return zktest.Open(t, s, node).(*coordinator), state
}

func read(t *testing.T, from client.Source, path string, query client.Query) client.Znode {
	t.Helper()
	n, err := client.Read(testcluster.Context(t), from, path, query)
	must(t, err)
	return n
}

func get(t *testing.T, from client.Source, path string) client.Znode {
	t.Helper()
	return read(t, from, path, client.GetData)
}

// apply makes a multi, which must succeed.
func apply(t *testing.T, from client.Source, multi client.Multi) {
	t.Helper()
	must(t, multi.Apply(testcluster.Context(t), from))
}

// create makes a znode that anyone may read and change.
func create(t *testing.T, from client.Source, path, value string) {
	t.Helper()
	apply(t, from, client.Multi{&zk.CreateRequest{Path: path, Data: []byte(value), Acl: zk.WorldACL(zk.PermAll)}})
}

func batchOf(entries ...backend.Entry) backend.Batch { return testcluster.NewBatch(entries) }
