package emulated

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// Ports lie below the ephemeral ones, so that no outgoing connection takes the port of a server that is down.
const (
	firstPort = 10240
	lastPort  = 32767
	portCount = lastPort + 1 - firstPort
)

func (m *machine) tcpAddr(port int) *net.TCPAddr {
	return &net.TCPAddr{IP: m.addr.AsSlice(), Port: port}
}

// newPorts forwards n more ports to the host.
// It passes over a port that a program outside listens on for all addresses.
func (m *machine) newPorts(n int) ([]int, error) {
	var ports []int
	for tries := 0; len(ports) < n; tries++ {
		if tries == portCount {
			return nil, fmt.Errorf("cannot find %d free ports on %v between %d and %d", n, m.addr, firstPort, lastPort)
		}
		m.portCursor = (m.portCursor + 1) % portCount
		port := firstPort + m.portCursor
		if slices.Contains(m.entry.Ports, port) {
			continue
		}

		err := m.forward(port)
		if errors.Is(err, unix.EADDRINUSE) {
			continue
		}
		if err != nil {
			return nil, err
		}
		ports = append(ports, port)
	}
	return ports, nil
}

// forward lets commands outside the network reach a host. It listens on the machine's own loopback interface,
// at the address and ports that the host has inside.
func (m *machine) forward(ports ...int) error {
	for _, port := range ports {
		if m.listeners[port] != nil {
			continue
		}
		listener, err := net.ListenTCP("tcp4", m.tcpAddr(port))
		if err != nil {
			return fmt.Errorf("cannot forward port %d (%w); stop what listens there, which `lsof -i :%[1]d` shows", port, err)
		}
		m.listeners[port] = listener
		if !slices.Contains(m.entry.Ports, port) {
			m.entry.Ports = append(m.entry.Ports, port)
		}
		go accept(listener.AcceptTCP, func(outside *net.TCPConn) { go m.relay(outside, port) })
	}
	return nil
}

// relay joins a connection from outside to the same port inside. It goes through the host's own loopback interface,
// which no delay or cut touches.
func (m *machine) relay(outside *net.TCPConn, port int) {
	defer outside.Close()
	inside, err := m.dial(port)
	if err != nil {
		_ = outside.SetLinger(0) // Closing now sends a reset.
		return
	}
	defer inside.Close()

	var replies sync.WaitGroup
	replies.Go(func() { copyDirection(outside, inside) })
	copyDirection(inside, outside)
	replies.Wait()
}

// copyDirection passes on one direction's data, and then its half-close or its reset.
func copyDirection(to, from *net.TCPConn) {
	if _, err := io.Copy(to, from); err != nil {
		// Closing with a reset also ends the copy in the other direction.
		_ = to.SetLinger(0)
		_ = to.Close()
		return
	}
	_ = to.CloseWrite()
}

// dial connects to a port inside the host. It does not wait for the handshake, since a paused server could hold
// that up, and the namespace's thread with it. A refusal shows at the first read.
func (m *machine) dial(port int) (*net.TCPConn, error) {
	fd, err := inNamespace(m.space, func() (int, error) {
		return unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	})
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "inside")
	defer file.Close()

	err = unix.Connect(fd, &unix.SockaddrInet4{Addr: m.addr.As4(), Port: port})
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return nil, err
	}
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}
