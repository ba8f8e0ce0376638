package emulated

import (
	"slices"
	"testing"
	"time"

	"github.com/kctl/kctl/internal/spec"
)

// threeHosts has hosts 1 and 2 in one zone, and host 3 in another.
func threeHosts(s spec.Network) *links {
	l := newLinks(s)
	l.ports[1] = switchPort{ifindex: 1, zone: "a"}
	l.ports[2] = switchPort{ifindex: 2, zone: "a"}
	l.ports[3] = switchPort{ifindex: 3, zone: "b"}
	return l
}

// arrivals sends frames of 1,000 bytes at one moment, and returns when each that is not lost arrives.
func arrivals(l *links, from, to slot, count int) []time.Duration {
	for range count {
		l.enter(from, to, make([]byte, 1000), 0)
	}
	var times []time.Duration
	for p := l.leave(time.Hour); p != nil; p = l.leave(time.Hour) {
		times = append(times, p.due)
		l.pool.put(p)
	}
	return times
}

const ms = time.Millisecond

func TestDelayFollowsTheZones(t *testing.T) {
	s := spec.Network{LocalRTT: 2 * ms, RTT: 30 * ms}
	near := arrivals(threeHosts(s), 1, 2, 1)
	far := arrivals(threeHosts(s), 1, 3, 1)
	if near[0] != ms || far[0] != 15*ms {
		t.Errorf("within a zone it takes %v, and between zones %v", near, far)
	}
}

func TestBandwidthSpacesFramesOutAndAFullLinkLosesThem(t *testing.T) {
	const framePerMillisecond = 8e6
	l := threeHosts(spec.Network{LocalRTT: 2 * ms, RTT: 30 * ms, Bandwidth: framePerMillisecond})
	got := arrivals(l, 1, 3, 300)
	if !slices.Equal(got[:3], []time.Duration{16 * ms, 17 * ms, 18 * ms}) {
		t.Errorf("the first frames arrive at %v", got[:3])
	}
	if len(got) != 251 || l.counts.Lost != 49 {
		t.Errorf("%d frames arrive, and %d find the link full", len(got), l.counts.Lost)
	}
}

func TestJitterNeverReordersALink(t *testing.T) {
	l := threeHosts(spec.Network{RTT: time.Millisecond, Jitter: 10 * time.Millisecond})
	for i := range 200 {
		l.enter(1, 3, []byte{byte(i)}, time.Duration(i)*100*time.Microsecond)
	}
	for i := range 200 {
		p := l.leave(time.Hour)
		if p.frame[0] != byte(i) {
			t.Fatalf("frame %d arrives in place %d", p.frame[0], i)
		}
	}
}

func TestCutsAndLossesTouchOnlyTheirLinksUntilHealed(t *testing.T) {
	l := threeHosts(spec.Network{})
	l.cut[1][2] = true
	l.ports[3].loss = 0.25

	across := len(arrivals(l, 1, 2, 100))
	back := len(arrivals(l, 2, 1, 100))
	if across > 0 || back != 100 {
		t.Errorf("of 100 frames, %d cross the cut, and %d pass in the other direction", across, back)
	}
	survivors := len(arrivals(l, 1, 3, 1000))
	if survivors < 700 || survivors >= 800 {
		t.Errorf("%d of 1000 frames survive the loss", survivors)
	}

	l.heal()
	arrived := len(arrivals(l, 1, 2, 100)) + len(arrivals(l, 1, 3, 100))
	if arrived != 200 || l.counts.Dropped > 0 {
		t.Errorf("after healing, %d of 200 frames arrive, and the counts are %+v", arrived, l.counts)
	}
}

func TestOnlyASwitchThatHeldPacketsUpIsTheBottleneck(t *testing.T) {
	keptUp := Stats{Elapsed: 100, SwitchCPU: 40, Packets: 1000, Late: 90, Lost: 500}
	if why := keptUp.Bottleneck(); why != "" {
		t.Errorf("%+v: %s", keptUp, why)
	}

	bottlenecks := []Stats{
		{Elapsed: 100, Packets: 1000, Dropped: 1},
		{Elapsed: 100, SwitchCPU: 60},
		{Elapsed: 100, Packets: 1000, Late: 110},
	}
	for _, stats := range bottlenecks {
		if stats.Bottleneck() == "" {
			t.Errorf("%+v is not a bottleneck", stats)
		}
	}
}
