package emulated

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	fsyncSamples     = 40
	roundTripSamples = 100

	// Sampling ends early once it has minSamples and has taken samplingTime.
	minSamples   = 3
	samplingTime = 250 * time.Millisecond
)

// addProbeHosts makes sure that there are so many probe hosts, of at most three.
// The second is in the first one's zone, and the third is not.
func (s *supervisor) addProbeHosts(count int) error {
	zones := [...]string{"0", "0", "1"}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := len(s.probeHosts); i < count; i++ {
		m, err := s.newMachine(&hostEntry{Slot: slot(MaxHosts + 1 + i)}, zones[i])
		if err != nil {
			return err
		}
		s.probeHosts = append(s.probeHosts, m)
	}
	return nil
}

// calibrate sets the delay of fsyncs, and records the TCP settings. It works on a probe host,
// and so also shows at the start whether this machine has all that a host needs.
func (s *supervisor) calibrate() error {
	if err := s.addProbeHosts(1); err != nil {
		return err
	}
	probe := s.probeHosts[0]
	if err := s.calibrateFsync(probe); err != nil {
		return err
	}

	sysctls, err := inNamespace(probe.space, func() (map[string]string, error) {
		return readTCPSysctls(s.about.Options.Settings)
	})
	s.about.Sysctls = sysctls
	return err
}

// calibrateFsync sets the delay to the fsync that was asked for, less the machine's own.
// It goes by lower quartiles, since a busy moment now must not shorten every fsync to come.
func (s *supervisor) calibrateFsync(probe *machine) error {
	asked := s.about.Options.Settings
	count := fsyncSamples
	if asked.Fsync == 0 {
		count = 1 // One call is enough to show that the filter works.
	}
	undelayed, err := probe.timeFsyncs(s.about.Options.Dir, count)
	if errors.Is(err, unix.ENOSYS) {
		return seccompUnavailable(err)
	}
	if err != nil {
		return err
	}
	s.fsyncs.delay.Store(int64(asked.Fsync - lowerQuartile(undelayed)))
	if asked.Fsync == 0 {
		return nil
	}

	// Waking from the delay takes time too, and a disk that has been idle is slower.
	// That excess is taken off as well, up to a tenth of the fsync.
	delayed, err := probe.timeFsyncs(s.about.Options.Dir, count)
	if err != nil {
		return err
	}
	excess := max(lowerQuartile(delayed)-asked.Fsync, 0)
	s.fsyncs.delay.Add(-int64(min(excess, asked.Fsync/10)))
	return nil
}

func (s *supervisor) Measure(_ none, measured *Measured) error {
	if err := s.addProbeHosts(3); err != nil {
		return err
	}
	asked := s.about.Options.Settings
	probe, sameZone, otherZone := s.probeHosts[0], s.probeHosts[1], s.probeHosts[2]

	near, nearErr := probe.timeRoundTrips(sameZone, asked.LocalRTT+asked.Jitter)
	far, farErr := probe.timeRoundTrips(otherZone, asked.RTT+asked.Jitter)
	fsyncs, fsyncErr := probe.timeFsyncs(s.about.Options.Dir, fsyncSamples)
	if err := errors.Join(nearErr, farErr, fsyncErr); err != nil {
		return fmt.Errorf("measure the emulated network: %w", err)
	}
	*measured = Measured{LocalRTT: median(near), RTT: median(far), Fsync: median(fsyncs)}
	return nil
}

func median(sorted []time.Duration) time.Duration        { return sorted[len(sorted)/2] }
func lowerQuartile(sorted []time.Duration) time.Duration { return sorted[len(sorted)/4] }

// sample returns the sorted times of count calls of f, or of fewer if they are slow.
func sample(count int, f func() error) ([]time.Duration, error) {
	var times []time.Duration
	began := time.Now()
	for len(times) < count {
		if len(times) >= minSamples && time.Since(began) >= samplingTime {
			break
		}
		start := time.Now()
		if err := f(); err != nil {
			return nil, err
		}
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	return times, nil
}

// timeFsyncs appends and syncs as a log does, on the thread that has the host's filter.
func (m *machine) timeFsyncs(dir string, count int) ([]time.Duration, error) {
	file, err := os.CreateTemp(runDir(dir), "fsync-")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil {
		return nil, err
	}

	record := make([]byte, 512)
	appendAndSync := func() error {
		if _, err := file.Write(record); err != nil {
			return err
		}
		return file.Sync()
	}
	return inNamespace(m.space, func() ([]time.Duration, error) { return sample(count, appendAndSync) })
}

// timeRoundTrips sends datagrams of one byte to a peer, which sends them back.
func (m *machine) timeRoundTrips(peer *machine, expected time.Duration) ([]time.Duration, error) {
	var echoing sync.WaitGroup
	defer echoing.Wait() // This runs last, when closing the server has ended the echo.
	client, err := m.listenUDP()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	server, err := peer.listenUDP()
	if err != nil {
		return nil, err
	}
	defer server.Close()
	echoing.Go(func() { echo(server) })

	ping := make([]byte, 1)
	return sample(roundTripSamples, func() error {
		_ = client.SetDeadline(time.Now().Add(expected + 10*time.Second))
		if _, err := client.WriteTo(ping, server.LocalAddr()); err != nil {
			return err
		}
		_, err := client.Read(ping)
		return err
	})
}

func (m *machine) listenUDP() (*net.UDPConn, error) {
	return inNamespace(m.space, func() (*net.UDPConn, error) {
		return net.ListenUDP("udp4", &net.UDPAddr{IP: m.addr.AsSlice()})
	})
}

// echo answers each datagram until the connection is closed.
func echo(conn *net.UDPConn) {
	ping := make([]byte, 1)
	for {
		_, from, err := conn.ReadFromUDPAddrPort(ping)
		if err != nil {
			return
		}
		_, _ = conn.WriteToUDPAddrPort(ping, from)
	}
}
