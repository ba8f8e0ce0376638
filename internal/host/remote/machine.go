package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/rpc"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
	"golang.org/x/sync/semaphore"

	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/version"
)

// cleanUpTimeout is how long an agent has to clean up after its session is closed.
const cleanUpTimeout = 5 * time.Second

// ErrLost means that a session has ended. Its agent then kills what it has started, unless that is to be kept.
var ErrLost = errors.New("the connection is lost")

// A Machine is one host, which may be out of reach: see Err.
type Machine struct {
	spec.Host
	About About
	// IP is where the other hosts reach this one.
	IP netip.Addr
	// FromFirst is how far this host's clocks are ahead of those of the group's first host.
	FromFirst Offset
	// Copies counts the binaries and sets of jars that had to be copied to the host.
	Copies atomic.Int64

	login   *login
	session *yamux.Session
	client  *rpc.Client
	failure error // why there never was a session

	clockAddr string // where the agent tells other agents the time, once it has been asked to
	offset    atomic.Pointer[Offset]
	jarDirs   sync.Map // the directory of some jars on the host, by their classpath on this machine
}

// connect logs in to the host, starts its agent, and asks the agent about the host.
func (m *Machine) connect(
	ctx context.Context, sshConfig string, pendingLogins *semaphore.Weighted, executables *executableCache,
) error {
	system, err := m.logIn(ctx, sshConfig, pendingLogins)
	if err != nil {
		return err
	}
	kctl, err := executables.forSystem(system)
	if err != nil {
		return err
	}
	copied, err := m.login.startAgent(ctx, m.Host, kctl)
	if err != nil {
		return err
	}
	if copied {
		m.Copies.Add(1)
	}

	if err := m.openSession(); err != nil {
		return err
	}
	return m.describe(ctx)
}

// logIn waits for its turn among the pending logins, and returns the host's system.
func (m *Machine) logIn(ctx context.Context, sshConfig string, pendingLogins *semaphore.Weighted) (string, error) {
	to, err := m.Destination()
	if err != nil {
		return "", err
	}
	if err := pendingLogins.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer pendingLogins.Release(1)

	m.login, err = startSSH(to, sshConfig)
	if err != nil {
		return "", err
	}
	return m.login.awaitSystem(ctx)
}

func (m *Machine) openSession() error {
	session, err := yamux.Client(loginConn{m.login}, sessionConfig())
	if err != nil {
		return err
	}
	m.session = session

	calls, err := session.Open()
	if err != nil {
		return err
	}
	m.client = rpc.NewClient(calls)
	return nil
}

// describe fills in About and IP, and fails if the host cannot be part of a cluster.
func (m *Machine) describe(ctx context.Context) error {
	about, err := call[About](ctx, m, "Describe", Request{})
	if err != nil {
		return err
	}
	m.About = about

	configured, _ := netip.ParseAddr(m.Host.IP) // The config has checked it, so it is valid or empty.
	m.IP = cmp.Or(configured, about.IP).Unmap()
	if m.IP == netip.IPv6Loopback() {
		m.IP = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}

	if about.Version != version.String() {
		return fmt.Errorf("the kctl for its system is %s, and this one is %s; put one of the same version in its place",
			about.Version, version.String())
	}
	if !m.IP.Is4() {
		return fmt.Errorf("ssh has reached it at %v; name its IPv4 address under ip in the config's hosts", m.IP)
	}
	return nil
}

func (m *Machine) close() {
	if m.session != nil {
		_ = m.session.Close()
	}
	if m.login != nil {
		m.login.end(cleanUpTimeout)
	}
}

// Err says why the host is out of reach, or returns nil.
func (m *Machine) Err() error {
	if m.failure != nil {
		return m.failure
	}
	if m.session.IsClosed() {
		return m.lost()
	}
	return nil
}

func (m *Machine) lost() error {
	reason := cmp.Or(m.login.stderr.oneLine(), "it has closed or fallen silent")
	return fmt.Errorf("host %s: %w (%s)", m.Address, ErrLost, reason)
}

// call runs a method of the host's Agent.
func call[Reply any](ctx context.Context, m *Machine, method string, r Request) (Reply, error) {
	var zero Reply
	if err := m.Err(); err != nil {
		return zero, err
	}
	reply := new(Reply)
	pending := m.client.Go("Agent."+method, r, reply, nil)
	select {
	case <-pending.Done:
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}

	if refusal, ok := errors.AsType[rpc.ServerError](pending.Error); ok {
		return zero, fmt.Errorf("host %s: %w", m.Address, refusal)
	}
	if pending.Error != nil {
		_ = m.session.Close()
		return zero, m.lost()
	}
	return *reply, nil
}

// dial has the agent connect to an address, so that this machine needs no way to the host but ssh.
func (m *Machine) dial(ctx context.Context, addr string) (net.Conn, error) {
	if err := m.Err(); err != nil {
		return nil, err
	}
	stream, err := m.session.Open()
	if err != nil {
		return nil, m.lost()
	}
	conn := forwardedConn{stream}

	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	fmt.Fprintln(conn, addr)
	refusal, err := readLine(conn)
	cancelled := !stop()
	if cancelled || err != nil || refusal != "" {
		_ = conn.Close()
		reason := cmp.Or(context.Cause(ctx), err, errors.New(refusal))
		return nil, fmt.Errorf("host %s: %w", m.Address, reason)
	}
	return conn, nil
}
