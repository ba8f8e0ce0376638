package host

import (
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// inspect returns the start time and the state of the process that has a pid.
func inspect(pid int) (string, State) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return "", Gone
	}
	stat, err := p.Stat()
	if err != nil {
		return "", Gone
	}

	// Start times count from boot, so without the boot's id they would repeat after a reboot.
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	born := strings.TrimSpace(string(boot)) + "/" + strconv.FormatUint(stat.Starttime, 10)
	switch {
	case stat.State == "T" || stat.State == "t":
		return born, Paused
	case stat.State == "X":
		return born, Gone
	case stat.State == "Z" && stat.NumThreads <= 1:
		// A zombie is gone only with its last thread. Until then it keeps its ports and file locks.
		return born, Gone
	}
	return born, Running
}

func usage(pid int) Usage {
	var u Usage
	p, err := procfs.NewProc(pid)
	if err != nil {
		return u
	}
	if stat, err := p.Stat(); err == nil {
		u.CPU = time.Duration(stat.CPUTime() * float64(time.Second))
	}
	if status, err := p.NewStatus(); err == nil {
		u.PeakRSS = int64(status.VmHWM)
	}
	return u
}

// childrenByParent lists every process under the pid of its parent.
func childrenByParent() map[int][]int {
	children := map[int][]int{}
	all, _ := procfs.AllProcs()
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], p.PID)
		}
	}
	return children
}

// sharedUsage is what one of several related processes adds to their usage. Its CPU time includes that of the
// children it has reaped, and a page that several have mapped counts in equal parts for each.
func sharedUsage(pid int) Usage {
	const tick = 10 * time.Millisecond // USER_HZ is 100 on every platform that Go supports.
	var u Usage
	p, err := procfs.NewProc(pid)
	if err != nil {
		return u
	}
	if stat, err := p.Stat(); err == nil {
		u.CPU = time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
	}
	if memory, err := p.ProcSMapsRollup(); err == nil {
		u.PeakRSS = int64(memory.Pss)
	}
	return u
}

// findLogWriter returns the pid of the process that Start detached with this log, or 0.
// Such a process leads a session, and its standard output is the log.
func findLogWriter(log os.FileInfo) (int, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return 0, err
	}
	for _, p := range all {
		stdout, err := os.Stat("/proc/" + strconv.Itoa(p.PID) + "/fd/1")
		if err != nil || !os.SameFile(stdout, log) {
			continue
		}
		stat, err := p.Stat()
		if err == nil && stat.Session == p.PID {
			return p.PID, nil
		}
	}
	return 0, nil
}
