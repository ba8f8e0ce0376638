package host

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withTimeout returns a context that is still good in the clean-up of a test.
func withTimeout(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func shell(t *testing.T, script string) Spec {
	return Spec{Path: "/bin/sh", Args: []string{"-c", script}, Log: filepath.Join(t.TempDir(), "log")}
}

func startProcess(t *testing.T, l *Loopback, spec Spec) Process {
	p, err := l.Start(spec)
	must(t, err)
	ctx := withTimeout(t)
	t.Cleanup(func() {
		killErr := Kill(ctx, p)
		must(t, l.Close())
		must(t, killErr)
	})
	return p
}

func signalAndAwait(t *testing.T, p Process, signal syscall.Signal, want State) {
	t.Helper()
	_, err := p.Signal(signal)
	must(t, err)
	must(t, Await(withTimeout(t), p, want))
}

func TestStateFollowsSignals(t *testing.T) {
	p := startProcess(t, &Loopback{}, shell(t, "exec sleep 120"))
	signalAndAwait(t, p, syscall.SIGSTOP, Paused)
	signalAndAwait(t, p, syscall.SIGCONT, Running)
	signalAndAwait(t, p, syscall.SIGTERM, Gone)

	if p.Exit() != (Exit{Known: true, Signal: syscall.SIGTERM}) {
		t.Errorf("the process %v", p.Exit())
	}
	if _, err := p.Signal(syscall.SIGTERM); !errors.Is(err, ErrGone) {
		t.Errorf("a signal after the exit gives %v", err)
	}
}

func TestExitEndsAWaitAndHasItsStatus(t *testing.T) {
	p := startProcess(t, &Loopback{}, shell(t, "exit 7"))
	if err := Await(withTimeout(t), p, Paused); !errors.Is(err, ErrGone) {
		t.Errorf("the wait gives %v", err)
	}
	if p.Exit().String() != "exited with status 7" {
		t.Errorf("the process %v", p.Exit())
	}
}

func TestReusedPIDIsNeverSignalled(t *testing.T) {
	l := &Loopback{}
	spec := shell(t, "exec sleep 120")
	stranger := startProcess(t, l, spec)
	pid := stranger.ID().PID
	for _, stale := range []ID{{PID: pid, Born: "an earlier boot"}, {PID: pid}, {}, {PID: -1, Born: "x"}} {
		// The stranger writes to this log, but it was not detached, so the log does not lead to it either.
		p, _ := l.Find(stale, spec.Log)
		if _, err := p.Signal(syscall.SIGKILL); !errors.Is(err, ErrGone) {
			t.Errorf("%+v: %v", stale, err)
		}
	}
	if stranger.State() != Running {
		t.Error("the stranger was signalled")
	}
}

func TestDetachedProcessIsFoundByItsLogOrTheSearchFails(t *testing.T) {
	l := &Loopback{Detach: true}
	spec := shell(t, "exec sleep 120")
	p := startProcess(t, l, spec)
	found, err := l.Find(ID{}, spec.Log)
	if runtime.GOOS != "linux" {
		if err == nil {
			t.Errorf("found %v, though only Linux says who writes to a file", found.ID())
		}
		return
	}
	if found.ID() != p.ID() {
		t.Errorf("found %v (%v), want %v", found.ID(), err, p.ID())
	}
}

// The kernel closes the guard's pipe when the owner dies, however that happens.
func TestGuardKillsEvenPausedChildrenWhenItsPipeCloses(t *testing.T) {
	l := &Loopback{}
	p := startProcess(t, l, shell(t, "exec sleep 120"))
	signalAndAwait(t, p, syscall.SIGSTOP, Paused)

	must(t, l.guard.pipe.Close())
	must(t, Await(withTimeout(t), p, Gone))
}

func TestUsageOfARunningProcess(t *testing.T) {
	self := adopt(Identify(os.Getpid()))
	usage := self.Usage()
	if usage.PeakRSS < 1<<20 {
		t.Errorf("this test's own usage is %+v", usage)
	}
}

func reservePorts(t *testing.T, l *Loopback, n int) []int {
	t.Helper()
	t.Cleanup(func() { must(t, l.Close()) })
	ports, err := l.Ports(n)
	must(t, err)
	return ports
}

func TestHostsNeverShareAPort(t *testing.T) {
	all := slices.Concat(reservePorts(t, &Loopback{}, 100), reservePorts(t, &Loopback{}, 100))
	slices.Sort(all)
	distinct := len(slices.Compact(all))
	if distinct != 200 {
		t.Errorf("only %d ports differ", distinct)
	}
}

func TestStartNamesAPortThatIsTaken(t *testing.T) {
	var owner, other Loopback
	t.Cleanup(func() { must(t, other.Close()) })
	port := reservePorts(t, &owner, 1)[0]
	listener, err := net.Listen("tcp", Addr(&owner, port))
	must(t, err)
	defer listener.Close()

	spec := shell(t, "true")
	spec.Ports = []int{port}
	_, err = other.Start(spec)
	if err == nil || !strings.Contains(err.Error(), "port "+strconv.Itoa(port)+" is taken") {
		t.Errorf("got %v", err)
	}
}

func TestTailReadsWholeLinesOnce(t *testing.T) {
	tail := Tail{Host: &Loopback{}, Path: filepath.Join(t.TempDir(), "log")}
	steps := []struct {
		content string
		final   bool
		want    []string
	}{
		{content: "a\nb", want: []string{"a"}},
		{content: "a\nbc\nd\n", want: []string{"bc", "d"}},
		{content: "e\nf", want: []string{"e"}}, // The file has shrunk.
		{content: "e\nf", final: true, want: []string{"f"}},
	}
	for _, step := range steps {
		must(t, os.WriteFile(tail.Path, []byte(step.content), 0o600))
		tail.Final = step.final
		var got []string
		must(t, tail.Read(func(line string) { got = append(got, line) }))
		if !slices.Equal(got, step.want) {
			t.Errorf("%+v: got %q", step, got)
		}
	}
}
