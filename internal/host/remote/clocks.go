package remote

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/host"
)

// An estimate takes at least minRoundTrips. It takes up to maxRoundTrips if they fit into estimateTime.
const (
	minRoundTrips = 8
	maxRoundTrips = 64
	estimateTime  = 20 * time.Millisecond
)

// A Reading is both of a machine's clocks, in nanoseconds.
type Reading struct{ Monotonic, Wall int64 }

func readClocks() Reading {
	now := clock.Both()
	return Reading{Monotonic: int64(now.Ours), Wall: now.Wall.UnixNano()}
}

// An Offset is how far another machine's clocks are ahead. It is right to within half the round trip.
type Offset struct{ Monotonic, Wall, RTT time.Duration }

// estimateOffset goes by the quickest of many round trips,
// and assumes that the other clock was read halfway through it.
func estimateOffset(ask func() (Reading, error)) (Offset, error) {
	best := Offset{RTT: math.MaxInt64}
	began := time.Now()
	for i := range maxRoundTrips {
		if i >= minRoundTrips && time.Since(began) >= estimateTime {
			break
		}
		before := readClocks()
		theirs, err := ask()
		if err != nil {
			return Offset{}, err
		}
		rtt := clock.Now().Sub(clock.Stamp(before.Monotonic))
		if rtt < best.RTT {
			best = Offset{
				Monotonic: time.Duration(theirs.Monotonic-before.Monotonic) - rtt/2,
				Wall:      time.Duration(theirs.Wall-before.Wall) - rtt/2,
				RTT:       rtt,
			}
		}
	}
	return best, nil
}

// Compare says how far the clocks of the host to are ahead of those of the host from, or why from cannot reach it.
func (g *Group) Compare(ctx context.Context, from, to *Machine) (Offset, error) {
	if to.clockAddr == "" {
		addr, err := call[string](ctx, to, "Listen", Request{IP: to.IP, Keys: g.keys})
		if err != nil {
			return Offset{}, err
		}
		to.clockAddr = addr
	}

	offset, err := call[Offset](ctx, from, "Compare", Request{Path: to.clockAddr, Keys: g.keys})
	// If both sessions are sound, what has failed is the way between the hosts.
	if err != nil && from.Err() == nil && to.Err() == nil {
		return Offset{}, fmt.Errorf("%w; let the hosts reach each other's TCP ports from 10240 to 32767, "+
			"or give %s another ip in the config", err, to.Address)
	}
	return offset, err
}

// SyncClocks estimates every offset anew. It returns the error of the stamps since the last call, drift included.
//
// Only the first host is compared with this machine. The others are compared with the first over their own network,
// so that a long way to this machine adds nothing to the error between hosts.
func (g *Group) SyncClocks(ctx context.Context) (host.ClockError, error) {
	firstOffset, fromFirst, err := g.estimateOffsets(ctx)
	if err != nil {
		return host.ClockError{}, errors.Join(errors.New("cannot compare the hosts' clocks"), err)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	clockError := g.clockError(firstOffset, fromFirst)
	g.firstOffset = firstOffset
	for i, m := range g.Machines {
		m.FromFirst = fromFirst[i]
		m.offset.Store(&Offset{
			Monotonic: firstOffset.Monotonic + fromFirst[i].Monotonic,
			Wall:      firstOffset.Wall + fromFirst[i].Wall,
			RTT:       firstOffset.RTT,
		})
	}
	return clockError, nil
}

// estimateOffsets returns the offset of the first host from this machine, and of each host from the first.
func (g *Group) estimateOffsets(ctx context.Context) (Offset, []Offset, error) {
	first := g.Machines[0]
	firstOffset, err := estimateOffset(func() (Reading, error) { return call[Reading](ctx, first, "Clock", Request{}) })
	if err != nil {
		return Offset{}, nil, err
	}

	fromFirst := []Offset{{}} // The first host has no offset from itself.
	for _, m := range g.Machines[1:] {
		offset, err := g.Compare(ctx, first, m)
		if err != nil {
			return Offset{}, nil, err
		}
		fromFirst = append(fromFirst, offset)
	}
	return firstOffset, fromFirst, nil
}

// clockError compares new estimates with the ones that the group still has.
func (g *Group) clockError(firstOffset Offset, fromFirst []Offset) host.ClockError {
	isFirstSync := g.firstOffset == Offset{}
	errorOf := func(old, now Offset) time.Duration {
		if isFirstSync {
			return now.RTT / 2
		}
		drift := (now.Monotonic - old.Monotonic).Abs()
		return max(old.RTT, now.RTT)/2 + drift
	}

	// The errors of two hosts add up, so the two worst give the bound. The zero is there for a group of one host.
	hostErrors := []time.Duration{0}
	for i, m := range g.Machines {
		hostErrors = append(hostErrors, errorOf(m.FromFirst, fromFirst[i]))
	}
	slices.Sort(hostErrors)
	slices.Reverse(hostErrors)
	worst, secondWorst := hostErrors[0], hostErrors[1]
	return host.ClockError{
		Hosts: worst + secondWorst,
		Here:  worst + errorOf(g.firstOffset, firstOffset),
	}
}

// Offset is how far the host's clocks are ahead of this machine's. It is zero until they have been compared.
func (m *Machine) Offset() Offset {
	if known := m.offset.Load(); known != nil {
		return *known
	}
	return Offset{}
}

// ours converts one of the host's stamps to this machine's clock. The stamp 0 means none, and stays 0.
func (m *Machine) ours(theirs clock.Stamp) clock.Stamp {
	if theirs == 0 {
		return 0
	}
	return theirs - clock.Stamp(m.Offset().Monotonic)
}
