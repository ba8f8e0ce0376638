package need

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/emulated"
)

// Emulation says that a test runs an emulated network, which takes user and network namespaces, veth and seccomp
// notifications. It starts a network to find out, so the package's TestMain must serve [emulated.Command],
// as kctltest.Main does.
func Emulation(tb testing.TB) {
	tb.Helper()
	if flag.Arg(0) == emulated.Command {
		// This process was meant to be a supervisor. If it went on, it would start another like itself, without end.
		tb.Fatalf("TestMain ran the tests, where it should have served the command %q", emulated.Command)
	}
	require(tb, "network emulation", tryEmulation())
}

// TimeNamespaces says that a test gives a process a clock of its own, with unshare and in a user namespace.
func TimeNamespaces(tb testing.TB) {
	tb.Helper()
	require(tb, "user and time namespaces", tryTimeNamespace())
}

var (
	tryEmulation = sync.OnceValue(emulated.Check)

	tryTimeNamespace = sync.OnceValue(func() error {
		if err := findPrograms("util-linux", "unshare"); err != nil {
			return err
		}
		args := []string{"--map-current-user", "--time", "--fork", "--monotonic", "1", "true"}
		out, err := host.Run(context.Background(), "", "unshare", args...)
		if err != nil {
			refusal, _, _ := strings.Cut(out, "\n")
			return fmt.Errorf("%q; use Linux 5.6 or later, and see `kctl doctor` for how to allow them", refusal)
		}
		return nil
	})
)
