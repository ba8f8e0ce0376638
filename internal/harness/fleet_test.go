package harness

import (
	"context"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// shell returns a member that runs a script, says that it has, and then waits for a signal.
func shell(id int32, role spec.Role, script string) Member {
	args := []string{"-c", script + "\necho ready; while :; do sleep 0.05; done"}
	return Member{
		Name:  Name(id),
		Roles: []spec.Role{role},
		IDs:   []int32{id},
		Spec:  func() (host.Spec, error) { return host.Spec{Path: "/bin/sh", Args: args}, nil },
	}
}

// launched returns a fleet of shells, each of which has run its script or has exited.
func launched(t *testing.T, members ...Member) *Fleet {
	t.Helper()
	f := NewFleet(t.TempDir(), &host.Loopback{})
	t.Cleanup(func() { wantError(t, f.Host.Close(), "") })
	f.Members = members
	wantError(t, f.Launch(f.Names()...), "")
	for _, name := range f.Names() {
		err := wait.Until(bounded(t), 5*time.Millisecond, func() error {
			log, _ := os.ReadFile(f.Dir.Log(name))
			if strings.Contains(string(log), "ready") || f.State(name) == host.Gone {
				return nil
			}
			return errors.New("it is not ready")
		})
		wantError(t, err, "")
	}
	return f
}

func TestOnlyACleanExitOnSIGTERMIsNoFailure(t *testing.T) {
	failures := map[string]string{
		"":                              "",
		"trap 'exit 0' TERM":            "",
		"trap 'exit 143' TERM":          "",
		"trap 'echo oops; exit 3' TERM": "node 1 exited with status 3 when it was told to stop\nthe log of node 1 ends:",
		"trap 'kill -s ABRT $$' TERM":   "died of signal 6",
		"exit 0":                        "node 1 exited with status 0",
		"echo 'kctl: no space'; exit 1": "node 1 exited with status 1: no space",
	}
	for script, want := range failures {
		f := launched(t, shell(1, spec.RoleBroker, script))
		wantError(t, f.End(bounded(t), syscall.SIGTERM, "1"), "")
		wantError(t, f.Err(), want)
	}
}

func TestAnExitCutsWorkShortAndItsBackendMayExplainIt(t *testing.T) {
	m := shell(1, spec.RoleStore, "trap 'echo BindException; exit 1' USR1")
	m.Explain = func(output string) error { return errors.New("saw " + strings.Fields(output)[1]) }
	f := launched(t, m)
	err := f.Watching(bounded(t), func(ctx context.Context) error {
		_, err := f.Signal("1", syscall.SIGUSR1)
		<-ctx.Done()
		return err
	})
	wantError(t, err, "node 1 exited with status 1: saw BindException")
}

func TestHangOnSIGTERMIsNamed(t *testing.T) {
	p := Player{Fleet: launched(t, shell(1, spec.RoleBroker, "trap '' TERM"))}
	_, err := p.Play(bounded(t), scenario.Step{Do: scenario.Stop, Who: scenario.Named("1")}, nil)
	wantError(t, err, "")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	startAgain := scenario.Restore()[1]
	if _, err := p.Play(ctx, startAgain, nil); !errors.Is(err, ErrHung) {
		t.Errorf("got %v", err)
	}
}

func TestAwaitIdleOutlastsWorkButNotItsLimit(t *testing.T) {
	cases := []struct{ work, limit, want time.Duration }{
		{work: 0, limit: time.Minute, want: time.Second},
		{work: 3 * time.Second, limit: time.Minute, want: 4 * time.Second},
		{work: time.Hour, limit: time.Minute, want: time.Minute},
		{work: time.Hour, limit: 0, want: 0},
	}
	// One process uses a whole core until its work is done. The other always uses a fiftieth.
	worker := host.ID{PID: 1}
	heartbeats := host.ID{PID: 2}
	for _, c := range cases {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			err := awaitIdle(t.Context(), time.Second, c.limit, func() reading {
				return reading{worker: min(time.Since(began), c.work), heartbeats: time.Since(began) / 50}
			})
			took := time.Since(began)
			if err != nil || took != c.want {
				t.Errorf("%+v: took %v, and got %v", c, took, err)
			}
		})
	}
}
