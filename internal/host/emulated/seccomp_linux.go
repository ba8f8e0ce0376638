package emulated

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The structures of seccomp_unotify(2).
type (
	seccompNotification struct {
		id uint64
		_  [72]byte
	}
	seccompResponse struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
)

// installSyncFilter makes the kernel hold each fsync, fdatasync and msync of this thread, and of all that it starts.
// It returns the descriptor through which the calls are announced and let go.
//
// The filter protects nothing, so it need not look at the architecture: a call of another architecture that has
// the same number is only delayed.
func installSyncFilter() (int, error) {
	const jumpIfEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // Load the number of the call.
		{Code: jumpIfEqual, K: unix.SYS_FSYNC, Jt: 3},   // Each jump leads to the last instruction.
		{Code: jumpIfEqual, K: unix.SYS_FDATASYNC, Jt: 2},
		{Code: jumpIfEqual, K: unix.SYS_MSYNC, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}

	// Without SPEC_ALLOW, older kernels slow a filtered process down with mitigations against speculation.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

// receiveCall returns the id of the next call that a filter holds. It blocks if there is none.
func receiveCall(listener int) (uint64, error) {
	var call seccompNotification
	err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&call))
	return call.id, err
}

// continueCall lets the kernel carry out a held call.
func continueCall(listener int, id uint64) error {
	response := seccompResponse{id: id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	return ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response))
}

// failCall ends a held call with an error.
func failCall(listener int, id uint64, errno unix.Errno) error {
	response := seccompResponse{id: id, errno: -int32(errno)}
	return ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response))
}

func ioctl(fd int, op uintptr, arg unsafe.Pointer) error {
	for {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), op, uintptr(arg))
		if errno == 0 {
			return nil
		}
		if errno != unix.EINTR {
			return errno
		}
	}
}

func seccompUnavailable(err error) error {
	return fmt.Errorf("an emulated network needs seccomp user notifications (%w); "+
		"use Linux 5.5 or later, outside any sandbox that takes them for itself", err)
}
