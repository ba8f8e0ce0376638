package kv

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
)

// noNode stands for a node's id in the connections of kctl's commands.
const noNode = -1

// A store is one cluster's place. It is a [backend.Store].
type store struct {
	spec     *Spec
	config   backend.Config
	settings modes.Settings
	target   Target
	timers   timers

	findPrograms func() (version string, err error)
	findings     atomic.Pointer[Findings] // of the last probe
}

func newStore(spec *Spec, c backend.Config, settings modes.Settings, target Target) *store {
	s := &store{spec: spec, config: c, settings: settings, target: target, timers: timers{c.FailureTimeout}}
	s.findPrograms = sync.OnceValues(func() (string, error) {
		// Members that run apart look on their own machines.
		if !s.isLocal() || spec.Local.Find == nil || c.Apart {
			return "", nil
		}
		return spec.Local.Find(c.Options)
	})
	return s
}

func (s *store) isLocal() bool { return s.spec.Local != nil && !s.target.External }

// where names the cluster's place in errors.
func (s *store) where() string {
	if s.target.External {
		return fmt.Sprintf("%s %s %s", s.spec.Title, s.spec.External.Place.Key, s.target.Place)
	}
	return "the local " + s.spec.Title
}

// targetAt returns the target with the address of one turn.
func (s *store) targetAt(turn int) Target {
	t := s.target
	if len(t.Addrs) > 0 {
		t.Addr = t.Addrs[max(turn, 0)%len(t.Addrs)]
	}
	return t
}

func (s *store) Check() error {
	_, err := s.findPrograms()
	return err
}

// Probe implements [backend.Prober].
func (s *store) Probe(ctx context.Context) error {
	if !s.target.External {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, probeTimeout, fmt.Errorf("no answer in %v", probeTimeout))
	defer cancel()
	return s.probe(ctx)
}

// probe asks all the servers at once, so that one that hangs does not hide the others.
func (s *store) probe(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	errs := make([]error, max(len(s.target.Addrs), 1))
	var asking sync.WaitGroup
	for turn := range errs {
		asking.Go(func() {
			errs[turn] = s.withTarget(ctx, turn, s.probeOne)
			if errs[turn] == nil {
				cancel()
			}
		})
	}
	asking.Wait()

	for _, err := range errs {
		if err == nil {
			return nil
		}
	}
	return errors.Join(errs...)
}

func (s *store) probeOne(ctx context.Context, t Target) error {
	findings, err := s.spec.Probe(ctx, t)
	if err == nil {
		s.findings.Store(&findings)
	}
	return err
}

// withTarget calls a function of the Spec. When ctx ends, so do the connections that the function has opened.
func (s *store) withTarget(ctx context.Context, turn int, call func(context.Context, Target) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := s.targetAt(turn)
	t.Dial = dialWhile(ctx, t.Dial)
	return s.blame(ctx, t, call(ctx, t))
}

// blame names the server that an error came from. If ctx has ended, its cause says more than the error does.
func (s *store) blame(ctx context.Context, t Target, err error) error {
	_, isStores := errors.AsType[permanentError](err)
	isMarkers := errors.Is(err, backend.ErrUnusable) && !isStores
	if err == nil || isMarkers {
		return err // An error about the marker names the place itself.
	}
	if ctx.Err() != nil && !isStores {
		err = context.Cause(ctx)
	}
	if t.Addr == "" {
		return fmt.Errorf("%s: %w", s.spec.Title, err)
	}
	return fmt.Errorf("%s at %s: %w", s.spec.Title, t.Addr, err)
}

// connect returns a link that belongs to no node, and that must be closed.
// It probes the user's servers first, so that it does not wait for some that are down.
func (s *store) connect(ctx context.Context, greet greeting) (*link, error) {
	if err := s.Probe(ctx); err != nil {
		return nil, err
	}
	return s.newLink(backend.Node{ID: noNode, Dial: s.target.Dial, Log: slog.New(slog.DiscardHandler)}, greet), nil
}

func (s *store) Ready(ctx context.Context) error {
	acceptAny := func([]byte) error { return nil }
	l, err := s.connect(ctx, s.greetAs(noNode, acceptAny))
	if err != nil {
		return err
	}
	defer l.close()

	if s.target.External {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, probeTimeout, fmt.Errorf("no write succeeded in %v", probeTimeout))
		defer cancel()
	}
	if err := l.awaitConnected(ctx); err != nil {
		return err
	}
	if s.isLocal() && s.spec.Probe != nil {
		// Only the report gains from this, so a failure is no reason to stop.
		probing, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		_ = s.probe(probing)
	}
	return nil
}

// ifMarked calls use with a link, unless the place is empty. It writes nothing, and refuses another's place.
func (s *store) ifMarked(ctx context.Context, use func(*link) error) error {
	var marked atomic.Bool
	l, err := s.connect(ctx, func(c *connection, limit time.Duration) error {
		marker, err := readMarker(c, limit)
		if err != nil || marker.Value == nil {
			return err
		}
		marked.Store(true)
		return modes.CheckMarker(marker.Value, s.config, s.where())
	})
	if err != nil {
		return err
	}
	defer l.close()

	if err := l.awaitConnected(ctx); err != nil {
		return err
	}
	if !marked.Load() {
		return nil
	}
	return use(l)
}

func (s *store) Read(ctx context.Context, into backend.State) error {
	return s.ifMarked(ctx, func(l *link) error { return modes.Read(ctx, &data{link: l}, s.settings, into) })
}

func (s *store) Erase(ctx context.Context) error {
	if !s.target.External {
		return nil
	}
	return s.ifMarked(ctx, func(l *link) error {
		return s.withTarget(ctx, l.turnInUse(), s.spec.External.Erase)
	})
}
