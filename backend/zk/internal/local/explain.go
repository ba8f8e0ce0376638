package local

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/kctl/kctl/backend"
)

var (
	// A server names a port as it binds it, or in the line before the exception.
	takenPort = regexp.MustCompile(
		`(?s).*(?:binding to port|listening to address|Couldn't bind to) \S*:(\d+).*?BindException`)
	// In each of these, the line after the message is the exception, without its frames.
	unloadable = regexp.MustCompile(`Unable to load database on disk\s+(.*)`)
	fatal      = regexp.MustCompile(`(?:exiting abnormally|Severe unrecoverable error.*)\s+(\S*(?:Exception|Error)\b.*)`)
)

// Explain is [backend.Explainer.Explain].
func (e *Ensemble) Explain(member int, output string) error {
	if member < 0 || member >= len(e.members) {
		return nil
	}
	// What came before the last start is about an earlier run.
	if start := strings.LastIndex(output, "Reading configuration from"); start >= 0 {
		output = output[start:]
	}

	m := e.members[member]
	if problem := problemOfMachine(m, output); problem != "" {
		return fmt.Errorf("ZooKeeper member %d %s", member+1, problem)
	}

	damage := readDatabase(DatabaseDir(m)).damage
	if exception := unloadable.FindStringSubmatch(output); exception != nil {
		return e.damagedError(member, cmp.Or(damage, errors.New(exception[1])))
	}
	exception := fatal.FindStringSubmatch(output)
	switch {
	case exception == nil:
		return nil
	case damage != nil:
		return e.damagedError(member, damage)
	default:
		return fmt.Errorf("ZooKeeper member %d stopped on %s; its files are in %s", member+1, exception[1], m.Dir)
	}
}

// problemOfMachine returns the rest of a sentence about a member that lacked a port, disk, memory or a permission.
// It is empty if output shows no such problem.
func problemOfMachine(m backend.StoreMember, output string) string {
	if port := takenPort.FindStringSubmatch(output); port != nil {
		return "cannot listen on port " + port[1] + ", which is taken; stop the program that holds it"
	}

	has := func(text string) bool { return strings.Contains(output, text) }
	switch {
	case has("No space left on device"):
		return "has filled the disk that holds " + m.Dir + "; free some space"
	case has("Too many open files"):
		return "has too many open files; raise `ulimit -n`"
	case has("Could not reserve enough space"), has("insufficient memory"), has("unable to create native thread"):
		return "cannot get memory from this machine; free some, or use fewer partitions or members"
	case has("OutOfMemoryError"):
		return "ran out of heap, which is sized for the partitions that the cluster was created with; " +
			"start it with more, as in _JAVA_OPTIONS=-Xmx8g"
	case has("Permission denied"), has("Cannot write to"):
		return "may not use its files; check the owner and permissions of " + m.Dir
	}
	return ""
}
