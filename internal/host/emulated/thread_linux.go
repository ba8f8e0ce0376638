package emulated

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// lockPreciseThread gives the goroutine a thread whose sleeps end on time, as far as the kernel lets a user ask
// for that. Go's own timers round up to a millisecond.
func lockPreciseThread() {
	runtime.LockOSThread()
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0)

	// Since Linux 6.12, a thread with a short time slice gets the processor sooner, though no more of it.
	attr, err := unix.SchedGetAttr(0, 0)
	if err != nil {
		return
	}
	attr.Runtime = uint64(100 * time.Microsecond)
	_ = unix.SchedSetAttr(0, attr, 0)
}

// sleepUntil sleeps in the kernel, and sleeps again if a signal wakes it early.
func sleepUntil(t time.Time) {
	for {
		left := time.Until(t)
		if left <= 0 {
			return
		}
		sleep := unix.NsecToTimespec(int64(left))
		_ = unix.Nanosleep(&sleep, nil)
	}
}

// threadCPUClock returns the id of the clock that counts a thread's CPU time, as pthread_getcpuclockid(3) does.
func threadCPUClock(tid int) int32 {
	const perThread, schedulerTime = 4, 2
	return int32(^tid<<3 | perThread | schedulerTime)
}

func cpuTime(clock int32) (time.Duration, error) {
	var t unix.Timespec
	err := unix.ClockGettime(clock, &t)
	return time.Duration(t.Nano()), err
}
