package main

import (
	"context"
	"os"
	"path/filepath"
	"time"
)

// A lease is a file that its holder keeps rewriting. Leases only say when to suspect a death:
// a clock that jumps can cause an election, but cannot lose a commit.
type lease struct {
	path    string
	release context.CancelFunc // ends the lease, without waiting for that
	done    chan struct{}
}

// takeLease holds a lease until it is left, a renewal fails, or the coordinator closes.
func (c *coordinator) takeLease(name string) (*lease, error) {
	l := &lease{path: filepath.Join(c.store.leaseDir(), name), done: make(chan struct{})}
	if err := l.renew(); err != nil {
		return nil, err
	}

	ctx, release := context.WithCancel(c.ctx)
	l.release = release
	c.wg.Go(func() {
		l.keepRenewing(ctx, c.store.config.FailureTimeout/10)
		_ = os.Remove(l.path)
		close(l.done)
	})
	return l, nil
}

func (l *lease) renew() error { return os.WriteFile(l.path, []byte("alive\n"), 0o600) }

func (l *lease) keepRenewing(ctx context.Context, interval time.Duration) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		if err := l.renew(); err != nil {
			return
		}
	}
}

func (l *lease) Done() <-chan struct{} { return l.done }

func (l *lease) Leave(context.Context) error {
	l.release()
	<-l.done
	return nil
}

// isHeld says whether a lease has been renewed within the failure timeout.
func (s store) isHeld(name string) bool {
	info, err := os.Stat(filepath.Join(s.leaseDir(), name))
	return err == nil && time.Since(info.ModTime()) < s.config.FailureTimeout
}
