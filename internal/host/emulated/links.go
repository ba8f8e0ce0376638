package emulated

import (
	"container/heap"
	"math/rand/v2"
	"time"

	"github.com/kctl/kctl/internal/spec"
)

const (
	// linkBacklog is the longest that a packet waits for a link's bandwidth. The link drops what would wait longer.
	linkBacklog = 250 * time.Millisecond
	// maxQueuedBytes bounds the memory of all packets under way.
	maxQueuedBytes = 256 << 20
)

// A slot is the last byte of a host's address. The slots above MaxHosts belong to the probe hosts,
// between which the network measures itself.
type slot = uint8

// everyone is the slot that stands for all hosts at one end of a cut.
const everyone slot = 0

// links decides whether each packet arrives, and when.
// It has no I/O, and its times count from the start of the network.
type links struct {
	settings spec.Network
	random   *rand.Rand
	ports    [256]switchPort
	counts   Stats

	// These two are indexed by the sender's slot, and then by the receiver's.
	cut         [256][256]bool
	lastArrival [256][256]time.Duration

	queue  queue
	serial uint64 // of the latest packet
	pool   packetPool
}

// A switchPort is a host's place at the switch.
type switchPort struct {
	ifindex int32 // of the host's interface in the hub; 0 if there is no such host
	zone    string
	loss    float64
	delay   time.Duration // is added to each round trip

	// The host's bandwidth in each direction is used up until these times.
	sendingUntil   time.Duration
	receivingUntil time.Duration
}

func newLinks(s spec.Network) *links {
	return &links{
		settings: s,
		random:   rand.New(rand.NewPCG(uint64(s.Seed), 0)),
		pool:     packetPool{spare: map[int][]*packet{}},
	}
}

// heal undoes every cut, and the loss and the delay of every single host.
func (l *links) heal() {
	clear(l.cut[:])
	for i := range l.ports {
		l.ports[i].loss = 0
		l.ports[i].delay = 0
	}
}

// enter queues a copy of a frame that a host sent at some time, unless the frame is lost.
func (l *links) enter(from, to slot, frame []byte, sent time.Duration) {
	sender := &l.ports[from]
	if l.ports[to].ifindex == 0 || l.loses(from, to) {
		l.counts.Lost++
		return
	}
	if _, ok := l.useBandwidth(&sender.sendingUntil, sent, len(frame)); !ok {
		l.counts.Lost++
		return
	}
	if l.pool.bytesInUse >= maxQueuedBytes {
		l.counts.Dropped++
		return
	}

	departure := max(sent, sender.sendingUntil)
	due := departure + l.roundTrip(from, to)/2
	due = max(due, l.lastArrival[from][to]) // Jitter must not reorder the packets of a link.
	l.lastArrival[from][to] = due

	l.serial++
	p := l.pool.get(len(frame))
	*p = packet{frame: append(p.frame[:0], frame...), to: to, due: due, serial: l.serial}
	heap.Push(&l.queue, p)
}

// loses decides whether a cut or chance takes a packet. No fault touches the probe hosts.
func (l *links) loses(from, to slot) bool {
	if from > MaxHosts {
		return false
	}
	if l.cut[from][to] || l.cut[from][everyone] || l.cut[everyone][to] || l.cut[everyone][everyone] {
		return true
	}
	shareKept := (1 - l.settings.Loss) * (1 - l.ports[from].loss) * (1 - l.ports[to].loss)
	return shareKept < 1 && l.random.Float64() >= shareKept
}

// roundTrip returns the round trip between two hosts, with a fresh draw of jitter.
func (l *links) roundTrip(from, to slot) time.Duration {
	rtt := l.settings.RTT
	if l.ports[from].zone == l.ports[to].zone {
		rtt = l.settings.LocalRTT
	}
	if l.settings.Jitter > 0 {
		rtt += time.Duration(l.random.Int64N(int64(l.settings.Jitter)))
	}
	return rtt + l.ports[from].delay + l.ports[to].delay
}

// useBandwidth gives a frame its turn in one direction of a port, and returns when that turn starts.
// It fails if the frame would have to wait too long.
func (l *links) useBandwidth(busyUntil *time.Duration, at time.Duration, size int) (time.Duration, bool) {
	if l.settings.Bandwidth == 0 {
		return at, true
	}
	start := max(at, *busyUntil)
	if start-at > linkBacklog {
		return 0, false
	}
	bits := int64(size) * 8
	*busyUntil = start + time.Duration(bits*int64(time.Second)/l.settings.Bandwidth)
	return start, true
}

// leave returns the next packet that is due, or nil. The caller puts it back into the pool.
func (l *links) leave(now time.Duration) *packet {
	for len(l.queue) > 0 && l.queue[0].due <= now {
		p := heap.Pop(&l.queue).(*packet)
		if p.admitted || l.settings.Bandwidth == 0 {
			return p
		}

		// A packet takes its turn at the receiver only on arrival. If it took the turn when it was sent,
		// a packet from afar would hold up nearer ones.
		turn, ok := l.useBandwidth(&l.ports[p.to].receivingUntil, p.due, len(p.frame))
		if !ok {
			l.counts.Lost++
			l.pool.put(p)
			continue
		}
		p.due = turn
		p.admitted = true
		heap.Push(&l.queue, p)
	}
	return nil
}

func (l *links) countDelivery(p *packet, at time.Duration) {
	lateness := at - p.due
	l.counts.Packets++
	l.counts.Bytes += int64(len(p.frame))
	l.counts.Lateness += lateness
	if lateness > max(time.Millisecond, l.settings.RTT/10) {
		l.counts.Late++
	}
}
