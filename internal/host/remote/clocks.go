package remote

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/host"
)

const peerTimeout = 5 * time.Second

// A Reading is both of a machine's clocks, in nanoseconds.
type Reading struct{ Monotonic, Wall int64 }

func read() Reading {
	now := clock.Both()
	return Reading{int64(now.Ours), now.Wall.UnixNano()}
}

// An Offset is how far another machine's clocks are ahead. It is right to within half the round trip.
type Offset struct{ Monotonic, Wall, RTT time.Duration }

// estimate goes by the quickest of many round trips, in which the other clock was read about halfway.
func estimate(ask func() (Reading, error)) (Offset, error) {
	best := Offset{RTT: math.MaxInt64}
	for i, began := 0, time.Now(); i < 8 || i < 64 && time.Since(began) < 20*time.Millisecond; i++ {
		before := read()
		theirs, err := ask()
		if err != nil {
			return best, err
		}
		if rtt := clock.Now().Sub(clock.Stamp(before.Monotonic)); rtt < best.RTT {
			best = Offset{time.Duration(theirs.Monotonic-before.Monotonic) - rtt/2, time.Duration(theirs.Wall-before.Wall) - rtt/2, rtt}
		}
	}
	return best, nil
}

// Clock reads the host's.
func (*Agent) Clock(_ Request, now *Reading) error {
	*now = read()
	return nil
}

// Listen tells the time to the other agents, on a port like those that clusters get.
func (a *Agent) Listen(r Request, addr *string) error {
	secure, err := r.Keys.config()
	if err != nil {
		return err
	}
	pool := &host.Loopback{Also: r.IP}
	defer pool.Close()
	ports, err := pool.Ports(1)
	if err != nil {
		return fmt.Errorf("%w, and on %s; is that an address of this host?", err, r.IP)
	}
	*addr = netip.AddrPortFrom(r.IP, uint16(ports[0])).String()
	listener, err := tls.Listen("tcp", *addr, secure)
	if err != nil {
		return err
	}
	go func() { // these end with the agent's process
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go tellTime(conn)
		}
	}()
	return nil
}

func tellTime(conn net.Conn) {
	defer conn.Close()
	for asked, err := make([]byte, 1), conn.SetDeadline(time.Now().Add(peerTimeout)); err == nil; {
		if _, err = io.ReadFull(conn, asked); err == nil {
			err = binary.Write(conn, binary.BigEndian, read())
		}
	}
}

// Compare estimates the offset of the agent that listens at an address.
func (a *Agent) Compare(r Request, offset *Offset) error {
	secure, err := r.Keys.config()
	if err != nil {
		return err
	}
	conn, err := (&tls.Dialer{NetDialer: &net.Dialer{Timeout: peerTimeout}, Config: secure}).DialContext(a.life, "tcp", r.Path)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(peerTimeout))
	*offset, err = estimate(func() (theirs Reading, err error) {
		if _, err = conn.Write([]byte{0}); err == nil {
			err = binary.Read(conn, binary.BigEndian, &theirs)
		}
		return theirs, err
	})
	return err
}

// Compare says how far the clocks of one host are ahead of another's, or why that cannot reach it.
func (g *Group) Compare(ctx context.Context, from, to *Machine) (Offset, error) {
	var err error
	if to.clockAddr == "" {
		if to.clockAddr, err = call[string](ctx, to, "Listen", Request{IP: to.IP, Keys: g.keys}); err != nil {
			return Offset{}, err
		}
	}
	offset, err := call[Offset](ctx, from, "Compare", Request{Path: to.clockAddr, Keys: g.keys})
	if err != nil && from.Err() == nil && to.Err() == nil {
		err = fmt.Errorf("%w; let the hosts reach each other's TCP ports from 10240 to 32767, or give %s another ip in the config", err, to.Address)
	}
	return offset, err
}

// SyncClocks estimates every offset anew. It returns the error of the stamps since the last call, drift included.
// The hosts are compared with the first over their own network, so that a long way to this machine adds nothing between them.
func (g *Group) SyncClocks(ctx context.Context) (host.ClockError, error) {
	first := g.Machines[0]
	here, err := estimate(func() (Reading, error) { return call[Reading](ctx, first, "Clock", Request{}) })
	between := make([]Offset, len(g.Machines))
	for i := 1; i < len(between) && err == nil; i++ {
		between[i], err = g.Compare(ctx, first, g.Machines[i])
	}
	if err != nil {
		return host.ClockError{}, errors.Join(errors.New("cannot compare the hosts' clocks"), err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	bound := func(old, now Offset) time.Duration {
		if g.here == (Offset{}) {
			return now.RTT / 2
		}
		return max(old.RTT, now.RTT)/2 + (now.Monotonic - old.Monotonic).Abs()
	}
	bounds := []time.Duration{0, 0}
	for i, m := range g.Machines {
		bounds = append(bounds, bound(m.FromFirst, between[i]))
		m.FromFirst = between[i]
		m.offset.Store(&Offset{here.Monotonic + between[i].Monotonic, here.Wall + between[i].Wall, here.RTT})
	}
	slices.Sort(bounds)
	worst, next := bounds[len(bounds)-1], bounds[len(bounds)-2]
	e := host.ClockError{Hosts: worst + next, Here: worst + bound(g.here, here)}
	g.here = here
	return e, nil
}

// Offset is against this machine's clocks, and zero until they have been compared.
func (m *Machine) Offset() Offset {
	if known := m.offset.Load(); known != nil {
		return *known
	}
	return Offset{}
}

// ours converts one of the host's stamps. 0 stays, since it means none.
func (m *Machine) ours(theirs clock.Stamp) clock.Stamp {
	if theirs == 0 {
		return 0
	}
	return theirs - clock.Stamp(m.Offset().Monotonic)
}
