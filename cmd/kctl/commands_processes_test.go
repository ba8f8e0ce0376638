package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/kctltest"
)

// [!] gone STATUS: waits until every process of a cluster has exited, or checks that none has.
func gone(ts *testscript.TestScript, negated bool, args []string) {
	for _, pid := range pidsIn(ts, args[0]) {
		if !negated {
			awaitExit(ts, pid)
		} else if !running(pid) {
			ts.Fatalf("process %d has exited", pid)
		}
	}
}

func awaitExit(ts *testscript.TestScript, pid int) {
	waitUntil(ts, func() error {
		if running(pid) {
			return fmt.Errorf("process %d is running", pid)
		}
		return nil
	})
}

// running does not count a zombie, which may never be collected in a container.
func running(pid int) bool {
	p := process.Process{Pid: int32(pid)}
	states, err := p.Status()
	return err == nil && states[0] != process.Zombie
}

// sigkill STATUS: kills every process of a cluster at once, as a power cut would.
func sigkill(ts *testscript.TestScript, args []string) {
	for _, pid := range pidsIn(ts, args[0]) {
		ts.Check(syscall.Kill(pid, syscall.SIGKILL))
	}
}

// holdports DIR: keeps other tests from the ports of a running cluster, for a script that stops it and starts it again.
func holdPorts(ts *testscript.TestScript, args []string) {
	kctltest.HoldPorts(ts.Value(testKey{}).(testing.TB), ts.MkAbs(args[0]))
}

// pidsIn returns the process ids in a file that holds the output of `cluster status --format json`.
func pidsIn(ts *testscript.TestScript, file string) []int {
	pattern := compile(ts, `"pid": ([1-9]\d*)`)
	var pids []int
	for _, match := range pattern.FindAllStringSubmatch(ts.ReadFile(file), -1) {
		pids = append(pids, number(ts, match[1]))
	}
	if len(pids) == 0 {
		ts.Fatalf("%s names no process", file)
	}
	return pids
}

// cmdline PID: prints the command line of a process, as any user of the machine can read it.
func cmdline(ts *testscript.TestScript, args []string) {
	p := process.Process{Pid: int32(number(ts, args[0]))}
	line, err := p.Cmdline()
	ts.Check(err)
	fmt.Fprintln(ts.Stdout(), line)
}

// bystander VAR: starts a process that is no part of any cluster, and gives its pid.
func bystander(ts *testscript.TestScript, args []string) {
	cmd := exec.Command("sleep", "600")
	ts.Check(cmd.Start())
	ts.Defer(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	ts.Setenv(args[0], strconv.Itoa(cmd.Process.Pid))
}

// ports VAR...: sets each variable to a free loopback address.
func takePorts(ts *testscript.TestScript, names []string) {
	pool := &host.Loopback{}
	ts.Defer(func() { _ = pool.Close() })
	free, err := pool.Ports(len(names))
	ts.Check(err)
	for i, name := range names {
		ts.Setenv(name, host.Addr(pool, free[i]))
	}
}

// occupy ADDRESS: listens there until the script ends.
func occupy(ts *testscript.TestScript, args []string) {
	listener, err := net.Listen("tcp", args[0])
	ts.Check(err)
	ts.Defer(func() { _ = listener.Close() })
}

// get URL [STATUS]: prints the body, once the status is that one, or else 200.
func get(ts *testscript.TestScript, args []string) {
	client := http.Client{Timeout: waitTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	want := "200"
	if len(args) > 1 {
		want = args[1]
	}
	waitUntil(ts, func() error {
		reply, err := client.Get(args[0])
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if strconv.Itoa(reply.StatusCode) != want {
			return errors.New(reply.Status)
		}
		_, err = io.Copy(ts.Stdout(), reply.Body)
		return err
	})
}
