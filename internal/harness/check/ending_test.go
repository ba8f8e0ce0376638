package check

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
)

func TestOnlyAnExitOfTheProcessItselfIsAViolation(t *testing.T) {
	noLeader := timeoutError{errors.New("no leader")}
	cases := map[string]struct {
		err  error
		want string
	}{
		"a crash":                  {harness.ExitError{Signal: syscall.SIGSEGV}, "violation"},
		"a kill by the kernel":     {harness.ExitError{Signal: syscall.SIGKILL}, "doubt"},
		"a slow exit":              {timeoutError{harness.ErrHung}, "timeout of stays-up"},
		"a slow recovery":          {fmt.Errorf("episode 2: %w", noLeader), "timeout of converges"},
		"a failure of the check's": {errors.New("too many open files"), "doubt"},
	}
	for name, c := range cases {
		r := &run{cluster: &harness.TestCluster{}}
		r.cluster.Fleet = harness.NewFleet(t.TempDir(), &host.Loopback{})

		var filedAs []string
		if doubt := r.fileFailure(c.err); doubt != nil {
			filedAs = append(filedAs, "doubt")
		}
		if r.evidence.exit != nil || r.evidence.unsound != nil {
			filedAs = append(filedAs, "violation")
		}
		if r.evidence.timeout != nil {
			filedAs = append(filedAs, "timeout of "+string(r.evidence.timeout.Rule))
		}
		if !slices.Equal(filedAs, []string{c.want}) {
			t.Errorf("%s: got %q, want %q", name, filedAs, c.want)
		}
	}
}
