package remote_test

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/testing/kctltest"
	"github.com/kctl/kctl/internal/testing/need"
)

const smallRun = " --partitions 300 --brokers 3 --rounds 1 --failure-timeout 2s"

func TestBenchIsVerifiedOnEachBackendAcrossClocksThatDiffer(t *testing.T) {
	need.Slow(t)
	need.ZooKeeper(t)
	need.PostgreSQL(t)
	t.Parallel()
	h := startHosts(t)

	first := h.bench("first", "HOSTS --backends zk,etcd,raft,kraft,postgres,nats --trials 1"+smallRun)
	for _, trial := range first.Trials {
		if !trial.Verified {
			t.Errorf("not verified: %+v", trial)
		}
		// If the clocks were not corrected, a time between two hosts would be minutes, or negative.
		p := trial.Phases
		shortestPhase := min(p.Detect, p.Load, p.Decide, p.Commit, p.Propagate)
		if shortestPhase < 0 || trial.TotalMS <= 0 || trial.TotalMS > 60_000 || trial.ClockErrorMS <= 0 {
			t.Errorf("the times are wrong: %+v", trial)
		}
	}
	logs, _ := filepath.Glob(h.path("first", "logs", "*", "store-3.log"))
	if len(first.Trials) != 12 || len(first.Manifest.Hosts) != 3 || len(logs) != 4 {
		t.Fatalf("got %d trials, the hosts %+v and the logs %v", len(first.Trials), first.Manifest.Hosts, logs)
	}

	second := h.bench("second", "shutdown HOSTS --backends zk --quorum 1 --trials 1 --probe"+smallRun)
	for i, described := range first.Manifest.Hosts {
		offsetErrorSeconds := math.Abs(described.ClockOffsetMS/1000 - clockOffsets[described.Address].Seconds())
		if offsetErrorSeconds > 1 || !described.TLS || described.Cores == 0 {
			t.Errorf("the manifest has %+v", described)
		}
		if !described.Copied || second.Manifest.Hosts[i].Copied {
			t.Errorf("only the first run should copy: first %+v, and then %+v", described, second.Manifest.Hosts[i])
		}
	}

	h.kctl(0, "report first", "Network: your own, between 3 hosts, with mutual TLS", "Clock error between hosts")
	h.must(h.checkNothingLeft())
}

// startLongBench starts a benchmark with its results in "out", and waits until it has verified a trial.
func (h testHosts) startLongBench() (*exec.Cmd, *strings.Builder) {
	cmd, stderr := h.command("bench shutdown HOSTS --backends etcd --trials 1000 --out out" + smallRun)
	h.must(cmd.Start())
	h.eventually(h.checkTrialVerified)
	if h.checkNothingLeft() == nil {
		h.Fatal("the test cannot see what runs on the hosts")
	}
	return cmd, stderr
}

// checkTrialVerified fails unless the results in "out" have a verified trial.
func (h testHosts) checkTrialVerified() error {
	results, err := bench.Read(h.path("out"))
	if err != nil {
		return err
	}
	for _, trial := range results.Trials {
		if trial.Verified {
			return nil
		}
	}
	return errors.New("no trial is verified")
}

func TestNothingIsLeftAfterKctlIsKilled(t *testing.T) {
	need.Slow(t)
	t.Parallel()
	h := startHosts(t)
	cmd, _ := h.startLongBench()

	h.must(cmd.Process.Kill())
	_ = cmd.Wait()

	h.eventually(h.checkNothingLeft)
	h.must(h.checkTrialVerified())
}

func TestNothingIsLeftAfterAConnectionIsLost(t *testing.T) {
	need.Slow(t)
	t.Parallel()
	h := startHosts(t)
	cmd, stderr := h.startLongBench()

	// The login script has noted which process of this test's own sshd serves the session with host b.
	sessionPID, err := strconv.Atoi(strings.TrimSpace(h.read("b.session")))
	h.must(err)
	h.must(syscall.Kill(sessionPID, syscall.SIGKILL))
	_ = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), "host b: the connection is lost") {
		t.Errorf("%v:\n%s", cmd.ProcessState, stderr)
	}

	h.eventually(h.checkNothingLeft)
	h.must(h.checkTrialVerified())
	logs, _ := filepath.Glob(h.path("out", "logs", "*", "store-?.log"))
	if len(logs) != 3 {
		t.Errorf("only the logs %v came back", logs)
	}
}

// connectWithoutCertificate returns the error with which a server turns the client away.
func connectWithoutCertificate(addr string) error {
	conn, err := tls.Dial("tcp", addr, &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"h2"}})
	if err != nil {
		return err
	}
	defer conn.Close()
	// The server's verdict on the client comes after the handshake.
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, err = conn.Read(make([]byte, 1))
	return err
}

// checkPortsAdmitNoStranger wants each port of the running cluster to demand a certificate, or to be on loopback.
func (h testHosts) checkPortsAdmitNoStranger() {
	text, err := os.ReadFile(datadir.Dir(h.path(".kctl")).Config())
	h.must(err)
	var saved spec.Cluster
	h.must(json.Unmarshal(text, &saved))

	member := saved.StoreMembers()[0]
	reachable := []string{member.Addr(0), member.Addr(1)}
	for _, n := range saved.Nodes {
		reachable = append(reachable, n.Listen)
		if netip.MustParseAddrPort(n.MetricsListen).Addr().String() != "127.0.0.1" {
			h.Errorf("node %d has its metrics on %s", n.ID, n.MetricsListen)
		}
	}
	for _, addr := range reachable {
		err := connectWithoutCertificate(addr)
		if err == nil || !strings.Contains(err.Error(), "certificate required") {
			h.Errorf("a client of %s without a certificate got %v", addr, err)
		}
	}
}

func TestClusterOnHostsOutlivesItsCommandsAndLetsNoStrangerIn(t *testing.T) {
	t.Parallel()
	h := startHosts(t)
	// No shell may interpret the name of host a's directory.
	const oddDir = `it's "$(touch ran)" ; x`
	h.write("hosts.yaml", fmt.Sprintf("ssh_config: ssh\nhosts:\n- {address: a, zone: east, dir: %q}\n- b\n- c\n", oddDir))
	h.write("a/mine", "the user's")
	// The cluster would outlive a test that fails.
	defer func() {
		cmd, _ := h.command("cluster down --purge")
		_ = cmd.Run()
	}()

	h.kctl(0, "cluster up -c hosts.yaml --backend etcd --brokers 3 --failure-timeout 2s")
	kctltest.HoldPorts(t, h.path(".kctl"))
	h.kctl(0, "topic create orders --assignment 1:2:3")
	h.checkPortsAdmitNoStranger()

	h.kctl(0, "cluster kill 1")
	h.kctl(0, "cluster status", "stopped")
	h.kctl(2, "cluster isolate 2", "root")
	h.kctl(0, "cluster down")
	h.kctl(0, "cluster logs 2", "level=")
	h.kctl(0, "cluster up")
	h.kctl(0, "topic list", "orders")

	h.kctl(0, "cluster down --purge")
	h.must(h.checkNothingLeft())
	home, _ := os.ReadDir(h.path("a"))
	if fmt.Sprint(home) != "[d "+oddDir+"/ - mine]" {
		t.Errorf("the home has %v, want only kctl's directory and the user's file", home)
	}
	clusters, _ := os.ReadDir(h.path("a", oddDir, "clusters"))
	if len(clusters) > 0 {
		t.Errorf("the clusters %v are left", clusters)
	}
}

func TestCheckAndDoctorRunOnHostsAndWhatCannotIsRefused(t *testing.T) {
	need.Slow(t)
	t.Parallel()
	h := startHosts(t)
	h.kctl(2, "bench isolate HOSTS", "would need root")
	h.kctl(2, "bench HOSTS --network zones", "only this machine can emulate")
	h.kctl(2, "bench --hosts=-oProxyCommand=x,b,c", "is not a host for ssh")
	h.kctl(2, "bench --backends raft --hosts a,b --ssh-config ssh", "a quorum of 3 needs")

	h.kctl(0, "doctor HOSTS", "c: login", "round trips to b in", "b at 17m0")
	h.kctl(0, "check HOSTS --backends kraft --seed 1 --duration 4s", "passed")

	// Host c now reports a system for which there is no kctl.
	h.must(os.Mkdir(h.path("bin"), 0o700))
	h.write("bin/uname", "#!/bin/sh\necho Linux riscv64\n")
	h.write("c.sh", strings.Replace(h.read("c.sh"), "export ", "export PATH="+h.path("bin")+":$PATH ", 1))
	h.kctl(1, "doctor HOSTS", "GOARCH=riscv64")

	h.write("known", "")
	h.kctl(1, "bench HOSTS --backends raft", "Host key verification failed")
	h.must(h.checkNothingLeft())
}
