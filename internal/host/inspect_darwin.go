package host

import (
	"errors"
	"fmt"
	"os"
	"time"

	psutil "github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// Values of p_stat in <sys/proc.h>.
const (
	statStopped = 4
	statZombie  = 5
)

// inspect returns the start time and the state of the process that has a pid.
func inspect(pid int) (string, State) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || int(info.Proc.P_pid) != pid {
		return "", Gone
	}
	born := fmt.Sprintf("%d.%06d", info.Proc.P_starttime.Sec, info.Proc.P_starttime.Usec)
	switch info.Proc.P_stat {
	case statStopped:
		return born, Paused
	case statZombie:
		return born, Gone
	}
	return born, Running
}

// usage gives the present resident size: macOS tells the peak only to the process itself.
func usage(pid int) Usage {
	var u Usage
	p := &psutil.Process{Pid: int32(pid)}
	if times, err := p.Times(); err == nil {
		u.CPU = time.Duration((times.User + times.System) * float64(time.Second))
	}
	if mem, err := p.MemoryInfo(); err == nil {
		u.PeakRSS = int64(mem.RSS)
	}
	return u
}

// childrenByParent lists every process under the pid of its parent.
func childrenByParent() map[int][]int {
	children := map[int][]int{}
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, p := range all {
		parent := int(p.Eproc.Ppid)
		children[parent] = append(children[parent], int(p.Proc.P_pid))
	}
	return children
}

// sharedUsage counts a shared page for each process that has mapped it, since macOS does not apportion them.
func sharedUsage(pid int) Usage { return usage(pid) }

func findLogWriter(os.FileInfo) (int, error) {
	return 0, errors.New("macOS does not say which process writes to a file")
}
