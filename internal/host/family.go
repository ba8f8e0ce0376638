package host

// This file treats a launcher and its descendants as one process. Their process groups are no help,
// since a server such as PostgreSQL gives each of its children a session of its own.

import (
	"slices"
	"strconv"
	"syscall"
)

// descendants lists the processes below one, each after its parent.
func descendants(pid int) []int {
	children := childrenByParent()
	found := slices.Clone(children[pid])
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}

// signalFamily leaves any signal but a pause, a resumption and a kill to the launcher, which passes it on.
func (p *process) signalFamily(sig syscall.Signal) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch sig {
	case syscall.SIGSTOP:
		return p.pauseFamily()
	case syscall.SIGCONT:
		p.dismissWaker()
		signalAll(descendants(p.id.PID), sig)
	case syscall.SIGKILL:
		p.dismissWaker()
		// They are paused first, so that none can see another die, and act on that.
		paused := p.pauseDescendants()
		err := syscall.Kill(p.id.PID, sig)
		signalAll(paused, sig)
		return err
	}
	return syscall.Kill(p.id.PID, sig)
}

func (p *process) pauseFamily() error {
	p.dismissWaker()
	paused := p.pauseDescendants()
	// The launcher comes last, since its state is taken for that of them all.
	if err := syscall.Kill(p.id.PID, syscall.SIGSTOP); err != nil {
		return err
	}

	group, err := syscall.Getpgid(p.id.PID)
	if err != nil {
		return err
	}
	isDetached := group == p.id.PID
	if isDetached {
		return nil
	}
	// If kctl dies, its guard kills the launcher's group. The rest must then run, to notice that and exit.
	var pids []string
	for _, pid := range paused {
		pids = append(pids, strconv.Itoa(pid))
	}
	p.waker, err = startGuard(resumeScript, pids...)
	return err
}

// pauseDescendants lists them until it finds no new one, since a process may fork before its signal arrives.
func (p *process) pauseDescendants() []int {
	var paused []int
	for {
		running := slices.DeleteFunc(descendants(p.id.PID), func(pid int) bool { return slices.Contains(paused, pid) })
		if len(running) == 0 {
			return paused
		}
		signalAll(running, syscall.SIGSTOP)
		paused = append(paused, running...)
	}
}

func (p *process) dismissWaker() {
	if p.waker != nil {
		p.waker.dismiss()
		p.waker = nil
	}
}

func signalAll(pids []int, sig syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, sig) // It may have exited since it was listed.
	}
}

// familyUsage leaves out the launcher, which is kctl's own. The memory is what they hold now, not their peak.
func familyUsage(launcher int) Usage {
	var sum Usage
	for _, pid := range descendants(launcher) {
		one := sharedUsage(pid)
		sum.CPU += one.CPU
		sum.PeakRSS += one.PeakRSS
	}
	return sum
}
