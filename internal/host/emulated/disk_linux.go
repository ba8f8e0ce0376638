package emulated

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// An fsyncDelayer slows the fsyncs of all hosts. A seccomp filter holds each call, and the kernel carries it
// out once the delayer lets it go on.
type fsyncDelayer struct {
	delay atomic.Int64 // in nanoseconds
	calls atomic.Int64
	held  chan heldCall // Every call has the same delay, so the first in the channel is the first to be due.
}

type heldCall struct {
	disk  *disk
	id    uint64
	until time.Time
}

func newFsyncDelayer() *fsyncDelayer {
	f := &fsyncDelayer{held: make(chan heldCall, 4096)}
	go f.releaseWhenDue()
	return f
}

func (f *fsyncDelayer) releaseWhenDue() {
	lockPreciseThread()
	for call := range f.held {
		sleepUntil(call.until)
		call.disk.release(call.id)
	}
}

// newDisk filters a namespace's thread, and with it every process that the thread starts.
func (f *fsyncDelayer) newDisk(space *namespace) (*disk, error) {
	listener, err := inNamespace(space, installSyncFilter)
	if err != nil {
		return nil, seccompUnavailable(err)
	}
	if err := unix.SetNonblock(listener, true); err != nil {
		return nil, err
	}
	conn, err := os.NewFile(uintptr(listener), "seccomp").SyscallConn()
	if err != nil {
		return nil, err
	}

	d := &disk{listener: listener}
	go func() {
		// Read calls the function again whenever the descriptor is readable, for as long as it returns false.
		err := conn.Read(func(uintptr) bool {
			f.receivePending(d)
			return false
		})
		// Read has no reason to return. If it did, every fsync of the host would hang, which is worse than a crash.
		panic(err)
	}()
	return d, nil
}

// receivePending takes in the calls that wait at a disk. Receiving blocks whatever the descriptor's mode,
// so it polls before each one.
func (f *fsyncDelayer) receivePending(d *disk) {
	fds := []unix.PollFd{{Fd: int32(d.listener), Events: unix.POLLIN}}
	for {
		ready, err := unix.Poll(fds, 0)
		if err != nil {
			continue
		}
		if ready == 0 {
			return
		}
		if fds[0].Revents&unix.POLLIN != 0 {
			f.receive(d)
		}
	}
}

func (f *fsyncDelayer) receive(d *disk) {
	id, err := receiveCall(d.listener)
	if err != nil {
		return // A signal has interrupted the caller.
	}
	f.calls.Add(1)

	delay := time.Duration(f.delay.Load())
	slowness := time.Duration(d.slowness.Load())
	switch {
	case slowness > 0:
		// In the channel, this call would hold up those of the other hosts.
		time.AfterFunc(delay+slowness, func() { d.release(id) })
	case delay > 0:
		f.held <- heldCall{disk: d, id: id, until: time.Now().Add(delay)}
	default:
		d.release(id)
	}
}

// A disk is the seccomp filter of one host.
type disk struct {
	listener int          // the filter's descriptor
	slowness atomic.Int64 // the nanoseconds that a fault adds to each call

	mu      sync.Mutex
	stalled bool
	waiting []uint64 // the calls that are due, but wait for the stall to end
}

// release lets a call go on, as soon as the disk is not stalled.
func (d *disk) release(id uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stalled {
		d.waiting = append(d.waiting, id)
		return
	}

	// EINVAL means that the kernel is too old to continue a call.
	// Any other error means that the caller has died, or will call again after a signal.
	err := continueCall(d.listener, id)
	if errors.Is(err, unix.EINVAL) {
		_ = failCall(d.listener, id, unix.ENOSYS)
	}
}

// stall holds every call until resume.
func (d *disk) stall() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stalled = true
}

func (d *disk) resume() {
	d.mu.Lock()
	d.stalled = false
	waiting := d.waiting
	d.waiting = nil
	d.mu.Unlock()

	for _, id := range waiting {
		d.release(id)
	}
}
