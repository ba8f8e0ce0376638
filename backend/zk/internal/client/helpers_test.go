package client

import (
	"log/slog"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/zk/internal/zktest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newClient(t *testing.T, config Config, dial DialFunc) *Client {
	c := New(config, dial, slog.New(slog.DiscardHandler))
	t.Cleanup(c.Close)
	return c
}

// connect returns a Client of one server.
func connect(t *testing.T, addr string, dial DialFunc) *Client {
	return newClient(t, Config{Addrs: []string{addr}, SessionTimeout: zktest.LongTimeout}, dial)
}

func get(t *testing.T, from Source, path string) Znode {
	t.Helper()
	n, err := Read(testcluster.Context(t), from, path, GetData)
	must(t, err)
	return n
}

func createEphemeral(t *testing.T, from Source, path string) {
	t.Helper()
	create := &zk.CreateRequest{Path: path, Acl: zk.WorldACL(zk.PermAll), Flags: zk.FlagEphemeral}
	must(t, Multi{create}.Apply(testcluster.Context(t), from))
}
