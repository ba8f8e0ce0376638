package emulated_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/wait"
)

// TestMain lets the test binary serve as the supervisor, and as the programs that the hosts run.
func TestMain(m *testing.M) {
	command := ""
	if len(os.Args) > 1 {
		command = os.Args[1]
	}

	var err error
	switch command {
	case emulated.Command:
		err = emulated.Serve(context.Background(), os.Args[2:])
	case "serve":
		err = serveHello(os.Args[2])
	case "call":
		err = readHello(os.Args[2])
	case "sync":
		fmt.Println("syncing")
		err = os.Stdout.Sync()
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func serveHello(addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		_, _ = io.WriteString(conn, "hello")
		_ = conn.Close()
	}
}

func readHello(addr string) error {
	conn, err := net.DialTimeout("tcp", addr, time.Second)
	if err != nil {
		return err
	}
	defer conn.Close()
	text, err := io.ReadAll(conn)
	if string(text) != "hello" {
		return errors.Join(fmt.Errorf("read %q", text), err)
	}
	return nil
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func withTimeout(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), time.Minute)
	tb.Cleanup(cancel)
	return ctx
}

func awaitExit(t *testing.T, p host.Process) {
	t.Helper()
	must(t, host.Await(withTimeout(t), p, host.Gone))
}

func startNetwork(tb testing.TB, o emulated.Options) *emulated.Network {
	need.Emulation(tb)
	n, err := emulated.Start(tb.Context(), o)
	must(tb, err)
	tb.Cleanup(func() { must(tb, n.Stop()) })
	return n
}

// run starts this binary on the host of that name, which has a zone to itself.
func run(t *testing.T, n *emulated.Network, name string, args ...string) (p host.Process, log string) {
	h, err := n.Host(name, name)
	must(t, err)
	log = filepath.Join(t.TempDir(), "log")
	p, err = h.Start(host.Spec{Args: args, Log: log})
	must(t, err)
	return p, log
}

// startServer runs serveHello on the host "server", and waits until it answers.
func startServer(t *testing.T, n *emulated.Network) (addr string, p host.Process) {
	h, err := n.Host("server", "server")
	must(t, err)
	ports, err := h.Ports(1)
	must(t, err)
	addr = host.Addr(h, ports[0])

	p, _ = run(t, n, "server", "serve", addr)
	must(t, wait.Until(withTimeout(t), 10*time.Millisecond, func() error { return readHello(addr) }))
	return addr, p
}

func TestCutIsSilenceAndLeavesTheWayInOpen(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, emulated.Options{Dir: t.TempDir()})
	addr, _ := startServer(t, n)
	callFrom := func(name string) error {
		p, log := run(t, n, name, "call", addr)
		awaitExit(t, p)
		if p.Exit().Code != 0 {
			output, _ := os.ReadFile(log)
			return errors.New(string(output))
		}
		return nil
	}
	mustReachFrom := func(name string) {
		must(t, wait.Until(withTimeout(t), 0, func() error { return callFrom(name) }))
	}
	mustReachFrom("a")

	must(t, n.Cut(emulated.Cut{From: "server", To: "a"}))
	wantError(t, callFrom("a"), "timeout")
	mustReachFrom("b")

	// A host that is cut off from all others is still reached from outside the network.
	must(t, n.Cut(emulated.Cut{From: "server"}, emulated.Cut{To: "server"}))
	must(t, readHello(addr))

	must(t, n.Heal())
	mustReachFrom("a")

	wantError(t, n.Cut(emulated.Cut{From: "a", To: "nobody"}), `no host "nobody"`)
}

func TestStallHoldsAnFsyncUntilHealed(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, emulated.Options{Dir: t.TempDir()})
	_, err := n.Host("a", "a")
	must(t, err)
	must(t, n.Stall("a"))

	before, _ := n.Stats()
	stalled, _ := run(t, n, "a", "sync")
	must(t, wait.Until(withTimeout(t), 10*time.Millisecond, func() error {
		now, _ := n.Stats()
		if now.Fsyncs == before.Fsyncs {
			return errors.New("no fsync has begun")
		}
		return nil
	}))

	// A later fsync on another host ends first.
	other, _ := run(t, n, "b", "sync")
	awaitExit(t, other)
	if stalled.State() == host.Gone {
		t.Fatal("the fsync did not wait")
	}

	must(t, n.Heal())
	awaitExit(t, stalled)
	if stalled.Exit() != (host.Exit{Known: true}) {
		t.Errorf("once healed, the process %v", stalled.Exit())
	}
}

func TestNothingIsQuickerThanAsked(t *testing.T) {
	t.Parallel()
	asked := spec.Network{LocalRTT: 5 * time.Millisecond, RTT: 40 * time.Millisecond, Fsync: 80 * time.Millisecond}
	n := startNetwork(t, emulated.Options{Settings: asked, Dir: t.TempDir()})
	got, err := n.Measure(withTimeout(t))
	must(t, err)

	// The fsync's bound is loose, since the delay leaves out the machine's own fsync, which may have been slower
	// when the network started.
	if got.LocalRTT < asked.LocalRTT || got.RTT < asked.RTT || got.Fsync < asked.Fsync/8 {
		t.Errorf("measured %+v", got)
	}
}

func TestProcessesEndWithTheNetworkWhichKeepsItsAddresses(t *testing.T) {
	t.Parallel()
	o := emulated.Options{Dir: t.TempDir()}

	// The kernel closes this pipe when the network's owner is killed.
	n := startNetwork(t, o)
	firstAddr, server := startServer(t, n)
	must(t, n.OwnerPipe().Close())
	awaitExit(t, server)
	awaitExit(t, n.Supervisor())

	// In the next network, the supervisor itself is killed.
	n = startNetwork(t, o)
	secondAddr, server := startServer(t, n)
	_, _ = n.Supervisor().Signal(syscall.SIGKILL)
	awaitExit(t, server)
	awaitExit(t, n.Supervisor())

	firstIP, _, _ := strings.Cut(firstAddr, ":")
	secondIP, _, _ := strings.Cut(secondAddr, ":")
	if firstIP != secondIP {
		t.Errorf("the host has moved from %s to %s", firstIP, secondIP)
	}
}

func TestNewerOrDamagedAddressBookIsRefused(t *testing.T) {
	t.Parallel()
	need.Emulation(t)
	o := emulated.Options{Dir: t.TempDir()}
	must(t, os.MkdirAll(emulated.RunDir(o.Dir), 0o700))

	errorByContent := map[string]string{
		`{"format": 2}`: "use a newer kctl",
		`{"form`:        "is damaged",
	}
	for content, want := range errorByContent {
		must(t, os.WriteFile(filepath.Join(emulated.RunDir(o.Dir), "hosts.json"), []byte(content), 0o600))
		_, err := emulated.Start(t.Context(), o)
		wantError(t, err, want)
	}
}

// BenchmarkAccuracy reports by how much the medians exceed what was asked. The fsync is asked to equal the round trip.
func BenchmarkAccuracy(b *testing.B) {
	const ms = time.Millisecond
	for _, asked := range []time.Duration{200 * time.Microsecond, ms, 3 * ms, 30 * ms, 100 * ms} {
		b.Run(asked.String(), func(b *testing.B) {
			settings := spec.Network{RTT: asked, Fsync: asked, Bandwidth: 10e9}
			n := startNetwork(b, emulated.Options{Settings: settings, Dir: b.TempDir()})
			var rttExcess, fsyncExcess time.Duration
			for b.Loop() {
				got, err := n.Measure(b.Context())
				must(b, err)
				rttExcess += got.RTT - asked
				fsyncExcess += got.Fsync - asked
			}
			b.ReportMetric(float64(rttExcess.Microseconds())/float64(b.N), "rtt-excess-µs")
			b.ReportMetric(float64(fsyncExcess.Microseconds())/float64(b.N), "fsync-excess-µs")
		})
	}
}
