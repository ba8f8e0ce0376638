package remote_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kctl/kctl/backend/etcd"
	"github.com/kctl/kctl/backend/kraft"
	"github.com/kctl/kctl/backend/nats"
	"github.com/kctl/kctl/backend/postgres"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/backend/zk"
	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/wait"
)

func TestMain(m *testing.M) {
	kctltest.Main(m, zk.Driver(), etcd.Driver(), raft.Driver(), kraft.Driver(), postgres.Driver(), nats.Driver())
}

// clockOffsets is how far each host's monotonic clock is ahead of this machine's.
var clockOffsets = map[string]time.Duration{"a": 3 * time.Minute, "b": 20 * time.Minute, "c": 7 * time.Minute}

// testHosts are three OpenSSH servers, named a, b and c, each with an address, a home and a clock of its own.
//
// Their directory is also where kctl runs. It has the ssh config "ssh" and the known hosts "known", and for
// each host the home NAME, the server's config NAME.conf, and the script NAME.sh that runs each login's command.
type testHosts struct {
	testing.TB
	dir string
}

// loginScript prints a greeting, as login scripts do, and notes the pid of the sshd that serves the session.
// It then runs the command in the host's home, in a time namespace.
const loginScript = `#!/bin/sh
echo Welcome
echo $PPID >%[1]s.session
export HOME=%[1]s JAVA_TOOL_OPTIONS='%[2]s'
cd
exec unshare --map-current-user --time --fork --monotonic %.0[3]f sh -c "$SSH_ORIGINAL_COMMAND"
`

const serverConfig = `ListenAddress %[1]s
HostKey %[2]s
AuthorizedKeysFile %[2]s.pub
StrictModes no
PidFile none
ForceCommand %[3]s
`

const commonClientConfig = `Host *
HostKeyAlias testhosts
IdentityFile %s
IdentitiesOnly yes
UserKnownHostsFile %s
`

func startHosts(tb testing.TB) testHosts {
	need.SSH(tb)
	need.TimeNamespaces(tb)
	h := testHosts{TB: tb, dir: tb.TempDir()}
	local := kctltest.Host(tb)

	// One key serves as every host's key, and as the user's.
	h.must(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", h.path("key")).Run())
	h.write("known", "testhosts "+h.read("key.pub"))

	if os.Geteuid() == 0 {
		h.must(os.MkdirAll("/run/sshd", 0o755)) // An sshd that runs as root insists on this directory.
	}
	ports, err := local.Ports(3)
	h.must(err)
	var clientConfig string
	for i, name := range []string{"a", "b", "c"} {
		ip := fmt.Sprintf("127.0.0.%d", i+2)
		h.startServer(local, name, fmt.Sprintf("%s:%d", ip, ports[i]))
		clientConfig += fmt.Sprintf("Host %s\nHostName %s\nPort %d\n", name, ip, ports[i])
	}
	clientConfig += fmt.Sprintf(commonClientConfig, h.path("key"), h.path("known"))
	h.write("ssh", clientConfig)
	return h
}

func (h testHosts) startServer(local host.Host, name, addr string) {
	home := h.path(name)
	h.must(os.Mkdir(home, 0o700))
	h.write(name+".sh", fmt.Sprintf(loginScript, home, os.Getenv("JAVA_TOOL_OPTIONS"), clockOffsets[name].Seconds()))
	h.write(name+".conf", fmt.Sprintf(serverConfig, addr, h.path("key"), h.path(name+".sh")))

	_, err := local.Start(host.Spec{
		Path: need.SSHD,
		Args: []string{"-De", "-f", h.path(name + ".conf")},
		Log:  h.path(name + ".log"),
	})
	h.must(err)
	h.eventually(func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return fmt.Errorf("%w: %s", err, h.read(name+".log"))
		}
		return conn.Close()
	})
}

func (h testHosts) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h testHosts) eventually(try func() error) {
	h.Helper()
	h.must(wait.Until(kctltest.Context(h), 20*time.Millisecond, try))
}

func (h testHosts) path(parts ...string) string { return filepath.Join(h.dir, filepath.Join(parts...)) }

func (h testHosts) read(name string) string {
	h.Helper()
	text, err := os.ReadFile(h.path(name))
	h.must(err)
	return string(text)
}

func (h testHosts) write(name, text string) {
	h.Helper()
	h.must(os.WriteFile(h.path(name), []byte(text), 0o700))
}

// command prepares a kctl command, and returns it with the buffer of its standard error.
// The word HOSTS in the line stands for the flags that name the three hosts.
func (h testHosts) command(line string) (*exec.Cmd, *strings.Builder) {
	self, err := os.Executable()
	h.must(err)
	line = strings.Replace(line, "HOSTS", "--hosts a,b,c --ssh-config ssh", 1)

	stderr := &strings.Builder{}
	cmd := exec.CommandContext(kctltest.Context(h), self, strings.Fields(line)...)
	cmd.Dir = h.dir
	cmd.Stderr = stderr
	cmd.WaitDelay = time.Minute
	return cmd, stderr
}

// kctl runs a command and returns its standard output. The command must exit with the code,
// and print each of the wanted texts to either output.
func (h testHosts) kctl(code int, line string, wants ...string) []byte {
	h.Helper()
	cmd, stderr := h.command(line)
	stdout, _ := cmd.Output()

	printed := strings.Join(strings.Fields(string(stdout)+stderr.String()), " ")
	missing := func(want string) bool { return !strings.Contains(printed, want) }
	if cmd.ProcessState.ExitCode() != code || slices.ContainsFunc(wants, missing) {
		h.Fatalf("kctl %s: %v, want status %d and %q:\n%s%s", line, cmd.ProcessState, code, wants, stdout, stderr)
	}
	return stdout
}

// bench runs a benchmark that must succeed, with its results in the directory out.
func (h testHosts) bench(out, flags string) *bench.Results {
	h.Helper()
	h.kctl(0, "bench --out "+out+" "+flags)
	results, err := bench.Read(h.path(out))
	h.must(err)
	return results
}

// clusterUp starts a cluster. The end of the test deletes it, through the ssh config as it is now.
func (h testHosts) clusterUp(flags string) {
	config := h.read("ssh")
	self, err := os.Executable()
	h.must(err)
	h.Cleanup(func() {
		h.write("ssh", config)
		// This command has no context, since the test's has ended by now.
		purge := exec.Command(self, "cluster", "down", "--purge")
		purge.Dir = h.dir
		h.must(purge.Run())
	})
	h.kctl(0, "cluster up --brokers 3 --failure-timeout 5s "+flags)
	kctltest.HoldPorts(h, h.path(".kctl"))
}

// checkNothingLeft fails if a process runs from some host's home, or a cluster has files there.
func (h testHosts) checkNothingLeft() error {
	var errs []error
	paths, _ := filepath.Glob("/proc/*/cmdline")
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		command := string(content)
		if strings.Contains(command, h.dir) && !strings.Contains(command, "sshd") {
			errs = append(errs, fmt.Errorf("%s runs: %q", path, command))
		}
	}

	clusters, _ := filepath.Glob(h.path("?", ".cache", "kctl", "hosts", "clusters", "*"))
	if len(clusters) > 0 {
		errs = append(errs, fmt.Errorf("%v are left", clusters))
	}
	return errors.Join(errs...)
}
