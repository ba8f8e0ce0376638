package znode

import (
	"context"
	"time"

	"github.com/kctl/kctl/internal/host"
)

// An Ensemble is a session with each server. With one for all, its owner would wait out a timeout
// whenever a fault cut its server off, and that wait would be charged to Kafka.
type Ensemble []*Session

// OpenEach does not wait for the servers.
func OpenEach(servers []string, timeout time.Duration, dial host.Dialer) (e Ensemble, _ error) {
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

// Fresh returns the session whose server is first to catch up with its leader, or any once ctx has ended.
func (e Ensemble) Fresh(ctx context.Context) *Session {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan *Session, len(e))
	for _, s := range e {
		go func() {
			_ = s.sync(ctx) // its next request fails in the same way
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
