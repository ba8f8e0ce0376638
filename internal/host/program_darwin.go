package host

import "syscall"

// identities lists the ways to start an unprivileged child. macOS has none by which root's files stay open to it.
func identities(isRoot bool) []*syscall.SysProcAttr {
	if isRoot {
		return nil
	}
	return []*syscall.SysProcAttr{{}}
}
