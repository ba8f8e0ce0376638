package host

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// nobody is the customary id of the user, and of the group, that owns nothing.
const nobody = 65534

// identities lists the ways to start an unprivileged child, in the order in which to try them.
func identities(isRoot bool) []*syscall.SysProcAttr {
	if !isRoot {
		return []*syscall.SysProcAttr{{Pdeathsig: syscall.SIGKILL}}
	}
	// In a user namespace root is known by another id, and its files stay root's.
	// This is the only way on an emulated host, where no other id exists.
	renamed := &syscall.SysProcAttr{
		Pdeathsig:   syscall.SIGKILL,
		Cloneflags:  unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: 0, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: syscall.Getegid(), Size: 1}},
	}
	// Most containers forbid user namespaces. The capability lets nobody into the cluster's private directory.
	switched := &syscall.SysProcAttr{
		Pdeathsig:   syscall.SIGKILL,
		Credential:  &syscall.Credential{Uid: nobody, Gid: nobody},
		AmbientCaps: []uintptr{unix.CAP_DAC_OVERRIDE},
	}
	return []*syscall.SysProcAttr{renamed, switched}
}
