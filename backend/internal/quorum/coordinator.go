package quorum

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/host"
)

var errClosed = errors.New("the coordinator is closed")

// A Coordinator implements backend.Coordinator. Every node has an observer and sessions, and a controller has a voter.
type Coordinator struct {
	Voter    *Voter // nil on a broker
	observer *observer
	sessions *sessions
	peers    []*peer // one for each voter, including this node's own

	wg        sync.WaitGroup
	closeOnce sync.Once
}

func openCoordinator(s *Settings, n backend.Node, protocol Protocol) (*Coordinator, error) {
	if n.Log == nil {
		n.Log = slog.New(slog.DiscardHandler)
	}
	if n.Dial == nil {
		n.Dial = host.Dial
	}
	n.Dial = withDeadPeerTimeout(n.Dial, s.deadPeerTimeout())

	o := newObserver(s, n.Log)
	c := &Coordinator{observer: o, sessions: newSessions(o)}
	if err := c.start(s, n, protocol); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Coordinator) start(s *Settings, n backend.Node, protocol Protocol) error {
	for _, voter := range s.Controllers {
		p, err := newPeer(s, n, voter, func(err error) { c.observer.afterHandshake(voter.ID, err) })
		if err != nil {
			return err
		}
		c.peers = append(c.peers, p)
	}

	var err error
	if n.State == nil {
		err = c.startAsBroker(n)
	} else {
		err = c.startAsController(s, n, protocol)
	}
	if err != nil {
		return err
	}

	for _, p := range c.peers {
		c.wg.Go(func() { c.observer.watch(p) })
	}
	c.wg.Go(c.sessions.run)
	return nil
}

func (c *Coordinator) startAsBroker(n backend.Node) error {
	path := knownLogPath(n)
	id, err := readKnownLog(path)
	if err != nil {
		return err
	}
	c.observer.knownLogPath = path
	c.observer.knownLog = id
	return nil
}

func (c *Coordinator) startAsController(s *Settings, n backend.Node, protocol Protocol) error {
	voter, err := openVoter(s, n, c.peers, protocol)
	if err != nil {
		return s.withRemedy(err, s.voterDir(n))
	}
	c.Voter = voter
	if own := voter.LogIdentity.current(); own.Final {
		c.observer.knownLog = own.ID
	}

	// The observer stops when a majority of the voters holds another log. This voter must then stop too.
	c.wg.Go(func() {
		<-c.observer.lifetime.Done()
		voter.Stop(context.Cause(c.observer.lifetime))
	})
	return nil
}

// Campaign implements backend.Coordinator.
func (c *Coordinator) Campaign(ctx context.Context) (backend.Term, error) {
	if c.Voter == nil {
		return nil, errors.New("a node that was opened without a State cannot campaign")
	}
	return c.Voter.campaign(ctx)
}

// Observe implements backend.Coordinator.
func (c *Coordinator) Observe(ctx context.Context) iter.Seq2[backend.Controller, error] {
	return c.observer.observe(ctx)
}

// Join implements backend.Coordinator.
func (c *Coordinator) Join(ctx context.Context, m backend.Member) (backend.Session, error) {
	return c.sessions.join(ctx, m)
}

// Abstains implements backend.Abstainer.
func (c *Coordinator) Abstains() string {
	if c.Voter == nil {
		return ""
	}
	return c.Voter.Admission.State().Abstains()
}

// Close implements backend.Coordinator.
func (c *Coordinator) Close() error {
	var err error
	c.closeOnce.Do(func() { err = c.close() })
	return err
}

func (c *Coordinator) close() error {
	var errs []error
	c.sessions.close()
	if c.Voter != nil {
		errs = append(errs, c.Voter.close())
	}
	c.observer.stop(errClosed)
	c.wg.Wait()
	for _, p := range c.peers {
		errs = append(errs, p.conn.Close())
	}
	return errors.Join(errs...)
}

// WhyForeign says why this node believes that a voter does not hold its metadata. It returns nil if the voter does.
func (c *Coordinator) WhyForeign(voter int32) error {
	c.observer.mu.Lock()
	defer c.observer.mu.Unlock()
	return c.observer.foreign[voter]
}
