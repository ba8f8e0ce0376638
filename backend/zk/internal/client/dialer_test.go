package client

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kctl/kctl/backend/zk/internal/zktest"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/testing/proxy"
)

func TestSessionsTryTheNearestServerThatIsUpFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		distances := map[string]time.Duration{
			"far:1":  30 * time.Millisecond,
			"near:1": time.Millisecond,
			"next:1": 2 * time.Millisecond,
		}
		dial := func(_ context.Context, addr string) (net.Conn, error) {
			distance, up := distances[addr]
			if !up {
				return nil, errors.New("refused")
			}
			time.Sleep(distance)
			conn, server := net.Pipe()
			return conn, server.Close()
		}
		addrs := []string{"far:1", "down:1", "near:1", "next:1"}
		c := newClient(t, Config{Addrs: addrs, SessionTimeout: time.Second}, dial)

		c.PreferNearest(t.Context())

		d := newDialer(&Session{client: c}, time.Second)
		defer d.stop()
		must(t, d.Init(addrs))
		if server, _ := d.Next(); server != "near:1" {
			t.Errorf("the first try goes to %s", server)
		}
	})
}

func TestSessionHasTimeForEveryServerHoweverLongTheOutage(t *testing.T) {
	const (
		timeout = 3 * time.Second
		outage  = time.Hour
	)
	c := &Client{config: Config{SessionTimeout: timeout}}
	shares := map[int]time.Duration{1: timeout / 3, 3: timeout / 3, 5: timeout / 5}
	for servers, want := range shares {
		d := newDialer(&Session{client: c}, timeout)
		defer d.stop()
		must(t, d.Init(make([]string, servers)))

		if got := d.reconnectTimeout(outage); got != want {
			t.Errorf("of %d servers a session waits %v for each, want %v", servers, got, want)
		}
		if got := d.connectTimeout(outage); got <= timeout {
			t.Errorf("of %d servers a client with no session to lose waits only %v for each", servers, got)
		}
	}
}

func TestReconnecting(t *testing.T) {
	need.ZooKeeper(t)
	t.Parallel()
	addr := zktest.StartStandalone(t, "tickTime=1000")
	get(t, connect(t, addr, host.Dial).Data, "/") // This waits for the server.

	t.Run("SessionOutlastsManyRefusedConnections", func(t *testing.T) { refusedConnections(t, addr) })
	t.Run("ServerThatAcceptsAndSaysNothingIsPassedOver", func(t *testing.T) { muteServer(t, addr) })
	t.Run("ReconnectNamesTheNewestZxidSeen", func(t *testing.T) { reconnectNamesZxid(t, addr) })
}

// With the library's second of sleep after each refusal, the session would expire several times over.
func refusedConnections(t *testing.T, addr string) {
	network := proxy.New()
	t.Cleanup(network.Close)
	refuser := zktest.Refuser{Next: network.Dial}
	session := connect(t, addr, refuser.Dial).OpenSession()
	createEphemeral(t, session, "/refused")

	refuser.Left.Store(60)
	network.Drop()

	n := get(t, session, "/refused")
	if !n.OwnedByReader() || refuser.Left.Load() > 0 {
		t.Fatalf("the session's znode is found: %t, with %d refusals to go", n.Found, refuser.Left.Load())
	}
}

// The library would wait for the mute server for longer than the test lasts.
func muteServer(t *testing.T, addr string) {
	mute := zktest.Mute(t)
	var triedMute atomic.Bool
	c := connect(t, addr, func(ctx context.Context, addr string) (net.Conn, error) {
		if triedMute.CompareAndSwap(false, true) {
			return host.Dial(ctx, mute)
		}
		return host.Dial(ctx, addr)
	})

	get(t, c.Data, "/")
	createEphemeral(t, c.Data, "/mute")
}

// A zxidRecorder notes the zxid that a connection names in its ConnectRequest.
type zxidRecorder struct {
	net.Conn
	once sync.Once
	zxid *atomic.Int64
}

func (c *zxidRecorder) Write(p []byte) (int, error) {
	// A shorter write is the srvr with which the client asks why a session is slow to come.
	if len(p) >= headBytes {
		c.once.Do(func() { c.zxid.Store(int64(binary.BigEndian.Uint64(p[connectRequestZxidAt:]))) })
	}
	return c.Conn.Write(p)
}

// Naming the zxid is what makes a server that is behind turn the session away.
func reconnectNamesZxid(t *testing.T, addr string) {
	var named atomic.Int64
	c := connect(t, addr, func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := host.Dial(ctx, addr)
		return &zxidRecorder{Conn: conn, zxid: &named}, err
	})
	// Another session writes, so that this one knows the zxid only from a read.
	createEphemeral(t, c.Control, "/zxid")
	seen := get(t, c.Data, "/zxid")

	must(t, seen.Conn.socket.Close())
	zktest.Await(t, seen.Conn.lost, "the connection to be lost")
	get(t, c.Data, "/zxid")

	if named.Load() < seen.Stat.Mzxid {
		t.Fatalf("the session named zxid %d after seeing %d", named.Load(), seen.Stat.Mzxid)
	}
}
