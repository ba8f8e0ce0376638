package emulated

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kctl/kctl/internal/spec"
)

// wakeTime is about the least that an idle processor takes to wake. The switch asks to be woken that much early.
const wakeTime = 25 * time.Microsecond

// These are the places, in an IP header, of the last byte of each address, which is the host's slot.
const (
	senderSlotOffset   = 15
	receiverSlotOffset = 19
)

// A packetSwitch is one thread that moves frames from the packet socket through the links, and back into the socket.
type packetSwitch struct {
	socket  *packetSocket
	started time.Time // the links' times count from here
	tid     int

	mu    sync.Mutex
	links *links
}

func startSwitch(hub *namespace, settings spec.Network) (*packetSwitch, error) {
	s := &packetSwitch{started: time.Now(), links: newLinks(settings)}
	socket, err := inNamespace(hub, openPacketSocket)
	if err != nil {
		return nil, fmt.Errorf("an emulated network needs a packet socket (%w); "+
			"load its module with `sudo modprobe af_packet`", err)
	}
	s.socket = socket

	tid := make(chan int)
	go func() {
		lockPreciseThread()
		tid <- unix.Gettid()
		s.run()
	}()
	s.tid = <-tid
	return s, nil
}

// run moves frames until the process exits. It sleeps only after a round in which there was nothing to move.
func (s *packetSwitch) run() {
	for {
		s.mu.Lock()
		received := s.receiveBatch()
		sent := s.sendBatch()
		var timeout *unix.Timespec // With no packet queued, only a new frame ends the sleep.
		if len(s.links.queue) > 0 {
			untilDue := s.links.queue[0].due - wakeTime - time.Since(s.started)
			timespec := unix.NsecToTimespec(int64(max(0, untilDue)))
			timeout = &timespec
		}
		s.mu.Unlock()

		if received == 0 && sent == 0 {
			s.socket.await(timeout)
		}
	}
}

// receiveBatch hands the frames that have come to the links, and returns how many there were.
func (s *packetSwitch) receiveBatch() int {
	count := 0
	for count < 2*batchSize && s.socket.receive(s.enter) {
		count++
	}
	return count
}

func (s *packetSwitch) enter(frame []byte, sent time.Time) {
	if len(frame) < ipOffset+ipHeader {
		s.links.counts.Dropped++
		return
	}
	// The delay counts from when the host sent the frame, so that the time that the switch took to wake is part of it.
	// The kernel stamps frames with the wall clock, which may have been set since, so the age is bounded.
	now := time.Now()
	age := min(max(now.Sub(sent), 0), time.Second)
	ip := frame[ipOffset:]
	s.links.enter(ip[senderSlotOffset], ip[receiverSlotOffset], frame, now.Sub(s.started)-age)
}

// sendBatch delivers packets that are due, and returns how many there were.
func (s *packetSwitch) sendBatch() int {
	now := time.Since(s.started)
	batch := make([]*packet, 0, batchSize)
	for len(batch) < batchSize {
		p := s.links.leave(now)
		if p == nil {
			break
		}
		s.socket.stage(len(batch), s.links.ports[p.to].ifindex, p.frame)
		batch = append(batch, p)
	}

	next := 0
	for next < len(batch) {
		sent := s.socket.send(next, len(batch))
		if sent == 0 {
			// The kernel refused this frame. The ones after it still get their chance.
			s.links.counts.Dropped++
			next++
			continue
		}
		for _, p := range batch[next : next+sent] {
			s.links.countDelivery(p, now)
		}
		next += sent
	}

	for _, p := range batch {
		s.links.pool.put(p)
	}
	return len(batch)
}

// withLinks runs f between two rounds of the switch.
func (s *packetSwitch) withLinks(f func(*links)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f(s.links)
}

func (s *packetSwitch) stats() (Stats, error) {
	overflows, err := s.socket.overflows()
	if err != nil {
		return Stats{}, err
	}
	var stats Stats
	s.withLinks(func(l *links) {
		l.counts.Dropped += overflows
		stats = l.counts
	})
	stats.SwitchCPU, err = cpuTime(threadCPUClock(s.tid))
	return stats, err
}
