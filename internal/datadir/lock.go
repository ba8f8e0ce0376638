package datadir

import (
	"errors"
	"os"
	"syscall"
)

// ErrLocked means that another process holds a directory's lock.
var ErrLocked = errors.New("it is in use")

// Lock takes a directory for this process, until unlock is called or the process ends, however it does.
func Lock(dir string) (unlock func(), err error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = ErrLocked
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return func() { _ = file.Close() }, nil
}
