package check

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
)

func TestOnlyAnExitOfTheProcessItselfIsAViolation(t *testing.T) {
	for name, c := range map[string]struct {
		err  error
		want string
	}{
		"a crash":                  {harness.ExitError{Signal: syscall.SIGSEGV}, "violation"},
		"a kill by the kernel":     {harness.ExitError{Signal: syscall.SIGKILL}, "doubt"},
		"a slow exit":              {timeoutError{harness.ErrHung}, "timeout of stays-up"},
		"a slow recovery":          {fmt.Errorf("episode 2: %w", timeoutError{errors.New("no leader")}), "timeout of converges"},
		"a failure of the check's": {errors.New("too many open files"), "doubt"},
	} {
		r := &run{rig: &harness.TestCluster{}}
		r.rig.Fleet = harness.NewFleet(t.TempDir(), &host.Loopback{})
		var got string
		if r.sortOut(c.err) != nil {
			got += "doubt"
		}
		if r.exit != nil || r.unsound != nil {
			got += "violation"
		}
		if r.timeout != nil {
			got += "timeout of " + string(r.timeout.Rule)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
