package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/spec"
)

// An ExitError is a process that ended by itself, or did not end cleanly on SIGTERM.
type ExitError struct {
	error
	Name string
	// Signal is the one that ended the process, if any.
	Signal syscall.Signal
}

// A startError is a process that could not be started.
type startError struct {
	name  string
	cause error
}

func (e startError) Error() string { return fmt.Sprintf("start %s: %v", Describe(e.name), e.cause) }
func (e startError) Unwrap() error { return e.cause }

// Culprit returns the name of the process that an error says has exited or could not be started, or else "".
func Culprit(err error) string {
	if exit, ok := errors.AsType[ExitError](err); ok {
		return exit.Name
	}
	if start, ok := errors.AsType[startError](err); ok {
		return start.name
	}
	return ""
}

// Excuse lets the fleet go on without a process that has failed. Any other failure is found again by Err.
func (f *Fleet) Excuse(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.runs[name]; r != nil {
		r.excused = true
	}
	f.failed, f.fail = context.WithCancelCause(context.Background())
}

// failure returns a context that ends when a process fails.
func (f *Fleet) failure() context.Context {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failed
}

// watch makes a run its member's latest, and has its exit judged as soon as it comes.
func (f *Fleet) watch(name string, r *run) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.runs[name] = r
	if r.watched {
		return
	}
	r.watched = true
	go f.judgeExit(name, r)
}

func (f *Fleet) noteExit(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.exits = append(f.exits, record.Exit{At: clock.Now(), Process: name})
}

func (f *Fleet) exitsSince(moment clock.Stamp) []record.Exit {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.exits), func(exit record.Exit) bool { return exit.At < moment })
}

// judgeExit waits until a process is gone, and fails the fleet unless the process ended as it was told to.
func (f *Fleet) judgeExit(name string, r *run) {
	<-r.Exited()
	f.noteExit(name)
	exit := r.Exit()
	f.mu.Lock()
	told := r.told
	excused := r.excused
	fail := f.fail
	f.mu.Unlock()

	if excused {
		return
	}
	if exit.Lost != "" {
		fail(fmt.Errorf("%s %v", Describe(name), exit))
		return
	}
	when := ""
	if len(told) > 0 {
		if obeyed(exit, told) {
			return
		}
		when = " when it was told to stop"
	}
	err := fmt.Errorf("%s %v%s%s", Describe(name), exit, when, f.causeInLog(name, r.log))
	fail(ExitError{error: err, Name: name, Signal: exit.Signal})
}

// obeyed says whether a process ended as the signals that it was sent demand.
func obeyed(exit host.Exit, told []syscall.Signal) bool {
	if !exit.Known {
		return true
	}
	if exit.Signal != 0 {
		// Even SIGTERM kills a process if it comes before the handler is installed.
		return slices.Contains(told, exit.Signal)
	}
	// A JVM passes the signal on in its status.
	const jvmAfterSIGTERM = 128 + int(syscall.SIGTERM)
	return told[0] == syscall.SIGTERM && (exit.Code == 0 || exit.Code == jvmAfterSIGTERM)
}

// Err returns the first ExitError of any process that has been launched.
func (f *Fleet) Err() error {
	// The goroutine that watches a process may not have seen its exit yet.
	for _, name := range f.Names() {
		r := f.latest(name)
		if r.watched && !r.State().Alive() {
			f.judgeExit(name, r)
		}
	}
	return context.Cause(f.failure())
}

// Watching runs work, and cuts it short at an ExitError, which explains whatever else went wrong.
func (f *Fleet) Watching(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopWatching := context.AfterFunc(f.failure(), cancel)
	defer stopWatching()

	err := work(ctx)
	if exit := f.Err(); exit != nil {
		return exit
	}
	return err
}

// Explain adds the end of one log of each role to a failure, unless a single process is known to have caused it.
func (f *Fleet) Explain(err error) error {
	if err == nil || Culprit(err) != "" {
		return err
	}
	var samples []string
	for _, role := range []spec.Role{spec.RoleStore, spec.RoleController, spec.RoleBroker} {
		names := slices.DeleteFunc(f.Names(role), f.endedEarlier)
		if len(names) > 0 && !slices.Contains(samples, names[0]) {
			samples = append(samples, names[0])
		}
	}
	for _, name := range samples {
		err = fmt.Errorf("%w%s", err, f.causeInLog(name, f.Log(name)))
	}
	return err
}

// endedEarlier says that a process is gone, and that this fleet did not start it. Its log is about another run.
func (f *Fleet) endedEarlier(name string) bool {
	r := f.latest(name)
	return !r.watched && !r.State().Alive()
}

// causeInLog returns the end of a sentence: why a process failed if that is known, or else its log's last lines.
func (f *Fleet) causeInLog(name string, log host.Tail) string {
	lines := endOfLog(log)
	if explain := f.Member(name).Explain; explain != nil {
		if cause := explain(strings.Join(lines, "\n")); cause != nil {
			return ": " + cause.Error()
		}
	}

	lines = slices.DeleteFunc(lines, isBlankOrJavaFrame)
	if len(lines) == 0 {
		return ""
	}
	if cause := finalError(lines); cause != "" {
		return ": " + cause
	}
	const shown = 8
	last := lines[max(0, len(lines)-shown):]
	return fmt.Sprintf("\nthe log of %s ends:\n    %s", Describe(name), strings.Join(last, "\n    "))
}

// FinalError returns the error with which one of kctl's processes has exited, or "".
func (f *Fleet) FinalError(name string) string { return finalError(endOfLog(f.Log(name))) }

func finalError(log []string) string {
	if len(log) == 0 {
		return ""
	}
	if cause, ok := strings.CutPrefix(log[len(log)-1], "kctl: "); ok {
		return cause
	}
	return ""
}

// endOfLog returns the last lines of a log, or none if it cannot be read.
func endOfLog(log host.Tail) []string {
	const mostBytes = 64 << 10
	var lines []string
	log.Final = true
	log.Skip(mostBytes)
	_ = log.Read(func(line string) { lines = append(lines, line) })
	return lines
}

func isBlankOrJavaFrame(line string) bool {
	return line == "" || strings.HasPrefix(line, "\tat ")
}
