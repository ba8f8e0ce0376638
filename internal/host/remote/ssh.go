package remote

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/kctl/kctl/internal/spec"
)

// A login is one run of the user's ssh.
type login struct {
	cmd         *exec.Cmd
	testCommand string // the command with which the user can try the same login
	exited      chan struct{}

	stdin  io.WriteCloser
	stdout *os.File
	reader *bufio.Reader // of stdout
	stderr outputTail
}

// sessionOptions make a login one command with plain streams, whatever the user's config asks for interactive use.
// Host keys, identities and jump hosts are left to that config.
var sessionOptions = []string{
	// OpenSSH before 8.7 lacks some of these. Only the first IgnoreUnknown counts, so this one must cover the user's.
	"IgnoreUnknown=*",
	// Nobody would see a prompt.
	"BatchMode=yes",
	"ConnectTimeout=10",
	// A quiet ssh would not say why it has failed.
	"LogLevel=INFO",
	"RemoteCommand=none",
	"RequestTTY=no",
	"SessionType=default",
	"StdinNull=no",
	"ForkAfterAuthentication=no",
	"PermitLocalCommand=no",
	"ClearAllForwardings=yes",
	"ForwardX11=no",
	// Use a shared connection if there is one, but do not offer one: the end of this login would cut off its users.
	"ControlMaster=no",
}

// routeFlags returns the flags that decide where ssh connects to.
func routeFlags(to spec.Destination, config string) []string {
	var flags []string
	if config != "" {
		flags = append(flags, "-F", config)
	}
	if to.Port != 0 {
		flags = append(flags, "-p", strconv.Itoa(to.Port))
	}
	return flags
}

// startSSH starts ssh with the bootstrap script, and does not wait for it to log in.
func startSSH(to spec.Destination, config string) (*login, error) {
	route := routeFlags(to, config)
	args := slices.Clone(route)
	for _, option := range sessionOptions {
		args = append(args, "-o", option)
	}
	args = append(args, "--", to.Target, bootstrap)
	testCommand := slices.Concat([]string{"ssh"}, route, []string{to.Target, "true"})

	stdout, stdoutWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdoutWriter.Close()
	l := &login{
		cmd:         exec.Command("ssh", args...),
		testCommand: strings.Join(testCommand, " "),
		exited:      make(chan struct{}),
		stdout:      stdout,
		reader:      bufio.NewReader(stdout),
	}
	if err := l.start(stdoutWriter); err != nil {
		_ = stdout.Close()
		return nil, fmt.Errorf("%w; install OpenSSH's client", err)
	}
	return l, nil
}

func (l *login) start(stdout *os.File) error {
	l.cmd.Stdout = stdout
	l.cmd.Stderr = &l.stderr
	l.cmd.WaitDelay = time.Second
	// In a process group of its own, ssh outlives Ctrl-C for as long as the clean-up takes.
	l.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := l.cmd.StdinPipe()
	if err != nil {
		return err
	}
	l.stdin = stdin
	if err := l.cmd.Start(); err != nil {
		return err
	}

	// The method end waits for this goroutine.
	go func() {
		_ = l.cmd.Wait()
		close(l.exited)
	}()
	return nil
}

// end closes ssh's input, which has the agent clean up. It kills ssh if that takes longer than the timeout.
func (l *login) end(timeout time.Duration) {
	_ = l.stdin.Close()
	select {
	case <-l.exited:
	case <-time.After(timeout):
		_ = l.cmd.Process.Kill()
		<-l.exited
	}
	_ = l.stdout.Close()
}

// awaitLine returns the next line that has one of the prefixes. It passes over what the user's login scripts print.
func (l *login) awaitLine(prefixes ...string) (string, error) {
	const maxLines = 10_000
	for range maxLines {
		line, err := l.reader.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			l.end(time.Second) // Once ssh has exited, all of its standard error has arrived.
			return "", errors.New(cmp.Or(l.stderr.oneLine(), "ssh has ended without a word"))
		}
		for _, prefix := range prefixes {
			if strings.HasPrefix(string(line), prefix) {
				return strings.TrimSpace(string(line)), nil
			}
		}
	}
	return "", errors.New("its login scripts print without end")
}

// An outputTail keeps the end of what is written to it. It is safe for concurrent use.
type outputTail struct {
	mu   sync.Mutex
	text []byte
}

func (t *outputTail) Write(p []byte) (int, error) {
	const keep = 1000
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	if len(t.text) > keep {
		t.text = t.text[len(t.text)-keep:]
	}
	return len(p), nil
}

// oneLine returns the text with a single space for each run of spaces and control characters.
func (t *outputTail) oneLine() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	words := strings.FieldsFunc(string(t.text), func(r rune) bool { return r <= ' ' })
	return strings.Join(words, " ")
}
