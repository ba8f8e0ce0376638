package proxy_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/kctl/kctl/internal/testing/proxy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// silence is how long a test listens to be satisfied that nothing arrives.
const silence = 50 * time.Millisecond

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) (*proxy.Proxy, net.Listener) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := proxy.New()
	t.Cleanup(func() {
		p.Close()
		_ = l.Close()
	})
	return p, l
}

// connectOut returns the two ends of a connection that the node makes through a new proxy.
func connectOut(t *testing.T) (p *proxy.Proxy, node, far net.Conn) {
	t.Helper()
	p, l := start(t)
	node, err := p.Dial(t.Context(), l.Addr().String())
	must(t, err)
	far, err = l.Accept()
	must(t, err)
	closeAtEnd(t, node, far)
	return p, node, far
}

// connectIn returns the two ends of a connection that the node accepts through a new proxy.
func connectIn(t *testing.T) (p *proxy.Proxy, node, far net.Conn) {
	t.Helper()
	p, l := start(t)
	addr, err := p.Expose(l.Addr().String())
	must(t, err)
	far, err = net.Dial("tcp", addr)
	must(t, err)
	node, err = l.Accept()
	must(t, err)
	closeAtEnd(t, node, far)
	return p, node, far
}

func closeAtEnd(t *testing.T, conns ...net.Conn) {
	for _, conn := range conns {
		t.Cleanup(func() { _ = conn.Close() })
	}
}

func send(t *testing.T, c net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(c, text)
	must(t, err)
}

func expect(t *testing.T, c net.Conn, want string) {
	t.Helper()
	must(t, c.SetReadDeadline(time.Now().Add(time.Minute)))
	got := make([]byte, len(want))
	_, err := io.ReadFull(c, got)
	if err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func expectSilence(t *testing.T, c net.Conn) {
	t.Helper()
	must(t, c.SetReadDeadline(time.Now().Add(silence)))
	n, err := c.Read(make([]byte, 1))
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %d bytes, %v; want silence", n, err)
	}
}

func expectEnd(t *testing.T, c net.Conn) {
	t.Helper()
	must(t, c.SetReadDeadline(time.Now().Add(time.Minute)))
	n, err := c.Read(make([]byte, 1))
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %d bytes, %v; want the end of the connection", n, err)
	}
}

func TestCutHoldsBothDirectionsUntilHealed(t *testing.T) {
	check := func(t *testing.T, p *proxy.Proxy, node, far net.Conn) {
		send(t, node, "hello")
		expect(t, far, "hello")

		p.Cut()
		send(t, node, "out")
		send(t, far, "in")
		expectSilence(t, far)
		expectSilence(t, node)

		p.Heal()
		expect(t, far, "out")
		expect(t, node, "in")
	}
	t.Run("outgoing", func(t *testing.T) {
		p, node, far := connectOut(t)
		check(t, p, node, far)
	})
	t.Run("incoming", func(t *testing.T) {
		p, node, far := connectIn(t)
		check(t, p, node, far)
	})
}

func TestCutHidesTheClosingOfAConnection(t *testing.T) {
	p, node, far := connectOut(t)
	p.Cut()
	must(t, node.Close())
	expectSilence(t, far)
	p.Heal()
	expectEnd(t, far)
}

func TestDropLosesWhatWasHeld(t *testing.T) {
	p, node, far := connectOut(t)
	p.Cut()
	send(t, node, "lost")
	p.Drop()
	p.Heal()
	expectEnd(t, far)
	expectEnd(t, node)
}

func TestCutAfterCountsOnlyWhatTheNodeSends(t *testing.T) {
	p, node, far := connectOut(t)
	cut := p.CutAfter(4)
	send(t, far, "not counted")
	expect(t, node, "not counted")
	send(t, node, "1234")
	expect(t, far, "1234")
	send(t, node, "5")
	<-cut
	expectSilence(t, far)
}

func TestDialBlocksWhileCutAndShowsARefusal(t *testing.T) {
	p, l := start(t)
	p.Cut()
	ctx, cancel := context.WithTimeout(t.Context(), silence)
	defer cancel()
	_, err := p.Dial(ctx, l.Addr().String())
	if err == nil || ctx.Err() == nil {
		t.Errorf("a dial while cut returned %v, want it to last until its deadline", err)
	}

	p.Heal()
	must(t, l.Close())
	if _, err := p.Dial(t.Context(), l.Addr().String()); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a dial to a closed port returned %v, want a refusal", err)
	}
	if p.Used() {
		t.Error("the proxy counts as used, though no connection was made")
	}
}
