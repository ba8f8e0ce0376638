package remote_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/host/remote"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
)

// listenAddress returns the IP address and the port of one of the servers.
func (h testHosts) listenAddress(name string) (ip, port string) {
	m := regexp.MustCompile(`ListenAddress (.*):(\d+)`).FindStringSubmatch(h.read(name + ".conf"))
	return m[1], m[2]
}

// prependSSHConfig puts lines at the top of the ssh config, where they override the rest.
func (h testHosts) prependSSHConfig(lines ...string) {
	h.write("ssh", strings.Join(lines, "\n")+"\n"+h.read("ssh"))
}

// logIn connects to all the addresses at once, and fails the test unless every login succeeds.
func (h testHosts) logIn(addresses ...string) {
	h.Helper()
	hosts := spec.Hosts{SSHConfig: h.path("ssh")}
	for _, address := range addresses {
		hosts.List = append(hosts.List, spec.Host{Address: address})
	}
	h.must(hosts.Check())
	group := remote.Connect(kctltest.Context(h), hosts)
	defer group.Close()
	h.must(group.Err())
}

func TestAPortInAnAddressReachesSSH(t *testing.T) {
	t.Parallel()
	h := startHosts(t)
	ip, port := h.listenAddress("a")
	// The IPv6 address is only an alias, so that the test needs no IPv6.
	h.prependSSHConfig("Host ::1", "HostName "+ip)
	h.logIn(ip+":"+port, "ssh://"+ip+":"+port, "[::1]:"+port)

	// The hint after a failed login has the port too.
	h.write("known", "")
	hint := fmt.Sprintf("`ssh -F %s -p %s %s true`", h.path("ssh"), port, ip)
	h.kctl(1, "doctor --ssh-config ssh --hosts "+ip+":"+port, "Host key verification failed", hint)
}

func TestSettingsForInteractiveUseDoNotFailALogin(t *testing.T) {
	t.Parallel()
	h := startHosts(t)
	ip, port := h.listenAddress("a")
	h.prependSSHConfig(
		"IgnoreUnknown UseKeychain",
		"UseKeychain yes",
		"RemoteCommand tmux new",
		"RequestTTY force",
		"SessionType none",
		"StdinNull yes",
		"ForkAfterAuthentication yes",
		"PermitLocalCommand yes",
		"LocalCommand touch "+h.path("ran"),
		"ExitOnForwardFailure yes",
		// The port is taken, as it would be by the user's own open session.
		fmt.Sprintf("LocalForward %s:%s %[1]s:%[2]s", ip, port),
	)

	h.logIn("a")
	if _, err := os.Stat(h.path("ran")); err == nil {
		t.Error("the LocalCommand has run")
	}
}

func TestTheMostHostsDoNotOverrunAJumpHost(t *testing.T) {
	need.Slow(t)
	h := startHosts(t)
	ip, port := h.listenAddress("b")
	h.prependSSHConfig("Host inner*", "ProxyJump a", "HostName "+ip, "Port "+port)
	h.logIn("b") // This copies kctl to the home that all the other logins share.

	var addresses []string
	for i := range 64 {
		addresses = append(addresses, fmt.Sprint("inner", i))
	}
	h.logIn(addresses...)
}

func TestADirOfTildeIsTheHomeAndPurgeLeavesTheUsersFilesThere(t *testing.T) {
	need.Slow(t)
	t.Parallel()
	h := startHosts(t)
	h.write("hosts.yaml", "ssh_config: ssh\nhosts:\n- {address: a, dir: \"~\"}\n- {address: b, dir: $HOME/x}\n- c\n")
	h.must(os.MkdirAll(h.path("a", "clusters", "prod"), 0o700))
	h.write("a/clusters/prod/mine", "the user's")
	h.clusterUp("--backend etcd -c hosts.yaml")

	wantEntries := map[string]int{"a/clusters": 2, "b/x/clusters": 1, "a/~": 0}
	for dir, want := range wantEntries {
		entries, _ := os.ReadDir(h.path(dir))
		if len(entries) != want {
			t.Errorf("%s has %v, want %d entries", dir, entries, want)
		}
	}

	h.kctl(0, "cluster down --purge")
	left, _ := os.ReadDir(h.path("a", "clusters"))
	if len(left) != 1 || h.read("a/clusters/prod/mine") == "" {
		t.Errorf("the purge has left %v", left)
	}
}

// states lists the states of the nodes and of the store's members, in alphabetical order. Some must be unknown.
func (h testHosts) states() string {
	var status own.Status
	h.must(json.Unmarshal(h.kctl(0, "cluster status --format json", "is unknown"), &status))
	var states []string
	for _, n := range status.Nodes {
		states = append(states, n.State)
	}
	for _, m := range status.Store {
		states = append(states, m.State)
	}
	slices.Sort(states)
	return strings.Join(states, " ")
}

func TestAProcessOnAHostOutOfReachIsNotTakenForAStoppedOne(t *testing.T) {
	need.Slow(t)
	t.Parallel()
	h := startHosts(t)
	h.clusterUp("--backend etcd HOSTS")

	h.prependSSHConfig("Host c", "ProxyCommand false")
	got := h.states()
	want := strings.Repeat("running ", 6) + "unknown unknown unknown"
	if got != want {
		t.Errorf("the states are %s, want %s", got, want)
	}
	for _, command := range []string{"kill 3", "stop 3", "start 3", "resume 3", "up"} {
		h.kctl(1, "cluster "+command, "host c: cannot log in")
	}

	h.prependSSHConfig("Host a b", "ProxyCommand false")
	table := string(h.kctl(0, "cluster status", "unknown", "no active controller within reach"))
	if strings.Contains(table, "stopped") || strings.Contains(table, "is down") {
		t.Errorf("the status is:\n%s", table)
	}
	h.kctl(1, "topic list", "cannot tell whether the cluster runs")
	h.kctl(1, "cluster kill controller", "cannot tell who leads")
	h.kctl(1, "cluster down --purge", "may still run")
}
