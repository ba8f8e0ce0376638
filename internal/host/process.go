package host

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/kctl/kctl/internal/clock"
)

const pollInterval = 5 * time.Millisecond

// A process runs on this machine.
type process struct {
	id     ID
	await  func() Exit // blocks until the process is gone
	once   sync.Once
	exited chan struct{}
	exit   Exit

	mu    sync.Mutex
	waker *guard // not nil while a launcher's descendants are paused
}

// adopt returns a process that is not our child, whose exit can therefore only be polled for.
func adopt(id ID) *process {
	p := &process{id: id, exited: make(chan struct{})}
	p.await = func() Exit {
		for p.State() != Gone {
			time.Sleep(pollInterval)
		}
		return Exit{}
	}
	return p
}

// Identify returns the ID of the process that has a pid at present.
func Identify(pid int) ID {
	born, _ := inspect(pid)
	return ID{PID: pid, Born: born}
}

// Watch returns a process of this machine whose exit the caller can wait for. If await gives up
// without knowing the exit, the process is polled instead.
func Watch(id ID, await func() Exit) Process {
	p := adopt(id)
	poll := p.await
	p.await = func() Exit {
		exit := await()
		if exit.Known {
			return exit
		}
		return poll()
	}
	p.Exited() // This starts the wait at once, so that a child is reaped even if nobody asks.
	return p
}

func (p *process) ID() ID     { return p.id }
func (p *process) Exit() Exit { return p.exit }

func (p *process) Exited() <-chan struct{} {
	p.once.Do(func() {
		// The goroutine ends with the process.
		go func() {
			p.exit = p.await()
			close(p.exited)
		}()
	})
	return p.exited
}

func (p *process) State() State {
	if p.id.PID <= 0 {
		return Gone
	}
	born, state := inspect(p.id.PID)
	if born != p.id.Born {
		return Gone // The pid is unused, or another process has it.
	}
	return state
}

func (p *process) Signal(sig syscall.Signal) (clock.Stamp, error) {
	if p.State() == Gone {
		return 0, ErrGone
	}
	at := clock.Now()
	var err error
	if p.id.Launcher {
		err = p.signalFamily(sig)
	} else {
		err = syscall.Kill(p.id.PID, sig)
	}
	if errors.Is(err, syscall.ESRCH) {
		return 0, ErrGone
	}
	return at, err
}

func (p *process) Usage() Usage {
	if p.State() == Gone {
		return Usage{}
	}
	if p.id.Launcher {
		return familyUsage(p.id.PID)
	}
	return usage(p.id.PID)
}

// PauseSelf stops this whole process until it gets SIGCONT.
func PauseSelf() {
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, syscall.SIGCONT)
	defer signal.Stop(resumed)
	if err := syscall.Kill(os.Getpid(), syscall.SIGSTOP); err != nil {
		return
	}
	// The signal may reach another thread first, and this thread must not run on meanwhile.
	<-resumed
}
