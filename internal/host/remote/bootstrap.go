package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/kctl/kctl/internal/spec"
)

const (
	defaultDir   = ".cache/kctl/hosts"
	loginTimeout = 30 * time.Second
)

// The lines that a host prints before its session begins.
const (
	systemPrefix = "kctl-host " // What `uname -sm` prints follows.
	binaryWanted = "kctl-send"
	agentReady   = "kctl-agent"
)

// bootstrap is all the shell text that a host ever gets. Whatever comes from the user arrives as its input instead.
// It is one line, with no character that another login shell would interpret within single quotes.
const bootstrap = `sh -c '` +
	// Name the system on a line of its own, whatever the login scripts have printed.
	`echo; echo ` + systemPrefix + `$(uname -sm); ` +
	// Read the directory, and then the binary's hash and size.
	`IFS= read -r dir || exit; read -r sum size; ` +
	`case $dir in /*) ;; *) dir=$HOME/$dir;; esac; ` +
	`kctl=$dir/bin/kctl-$sum; ` +
	`whole() { [ -f "$1" ] && [ $(wc -c <"$1") -eq "$size" ]; }; ` +
	`umask 077; ` +
	// Ask for the binary unless it is there. It gets its name only once it is whole.
	`whole "$kctl" || { ` +
	`mkdir -p "$dir/bin" || exit; ` +
	`echo ` + binaryWanted + `; ` +
	`part=$kctl.$$; ` +
	`head -c "$size" >"$part" && whole "$part" && chmod 700 "$part" && mv "$part" "$kctl" || ` +
	`{ rm -f "$part"; exit 1; }; ` +
	`}; ` +
	// Become the agent.
	`exec "$kctl" ` + Command + ` "$dir"'`

// awaitSystem waits until ssh has logged in, and returns what `uname -sm` prints on the host.
func (l *login) awaitSystem(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, fmt.Errorf("no shell has answered in %v", loginTimeout))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { l.end(0) })
	defer stop()

	line, err := l.awaitLine(systemPrefix)
	if err != nil {
		return "", fmt.Errorf("cannot log in: %w; see that `%s` works without a prompt, with the host's key known",
			cmp.Or(context.Cause(ctx), err), l.testCommand)
	}
	return strings.TrimPrefix(line, systemPrefix), nil
}

// startAgent has the host run a kctl as its agent.
// It copies the binary unless the host has it, and says whether it did.
func (l *login) startAgent(ctx context.Context, h spec.Host, kctl executable) (copied bool, err error) {
	stop := context.AfterFunc(ctx, func() { l.end(0) })
	defer stop()

	// If a write finds that ssh has ended, the next read fails and gives the reason.
	dir := strings.TrimPrefix(cmp.Or(h.Dir, defaultDir), "~/")
	fmt.Fprintf(l.stdin, "%s\n%s %d\n", dir, kctl.hash, kctl.size)
	line, err := l.awaitLine(binaryWanted, agentReady)
	if err != nil {
		return false, agentDoesNotStart(err)
	}
	if line != binaryWanted {
		return false, nil
	}

	err = copyFile(l.stdin, kctl.path)
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		return false, err
	}
	if _, err := l.awaitLine(agentReady); err != nil {
		return false, agentDoesNotStart(err)
	}
	return true, nil
}

func agentDoesNotStart(err error) error {
	return fmt.Errorf("kctl does not start there: %w; the host's dir must be writable and allow programs, "+
		"and a kctl for another system's libraries needs CGO_ENABLED=0", err)
}
