package znode

import (
	"context"
	"time"

	"github.com/kctl/kctl/internal/host"
)

// An Ensemble has a session with each server. With a single session, the harness would wait out a timeout
// whenever a fault cut that session's server off, and the wait would be charged to Kafka.
type Ensemble []*Session

// OpenEach starts a session with each server, without waiting for any.
func OpenEach(servers []string, timeout time.Duration, dial host.Dialer) (Ensemble, error) {
	var e Ensemble
	for _, server := range servers {
		s, err := Open([]string{server}, timeout, dial)
		if err != nil {
			e.Close()
			return nil, err
		}
		e = append(e, s)
	}
	return e, nil
}

// Fresh returns the session whose server is first to catch up with its leader, or any session once ctx has ended.
func (e Ensemble) Fresh(ctx context.Context) *Session {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan *Session, len(e))
	for _, s := range e {
		go func() {
			_ = s.sync(ctx) // If this fails, the caller's next request fails in the same way.
			done <- s
		}()
	}
	return <-done
}

// Close ends the sessions.
func (e Ensemble) Close() {
	for _, s := range e {
		s.Close()
	}
}
