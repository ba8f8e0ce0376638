package remote

import (
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/kctl/kctl/internal/host"
)

// peerTimeout bounds one agent's conversation with another. In it, each byte that the client sends
// is answered with a Reading.
const peerTimeout = 5 * time.Second

// Clock reads the host's clocks.
func (*Agent) Clock(_ Request, now *Reading) error {
	*now = readClocks()
	return nil
}

// Listen starts to tell other agents the time, and returns the address for that. Its port is like those
// that clusters get, so that a comparison of clocks also shows whether the hosts can reach each other's.
func (a *Agent) Listen(r Request, addr *string) error {
	config, err := r.Keys.tlsConfig()
	if err != nil {
		return err
	}
	local := &host.Loopback{Also: r.IP}
	defer local.Close()
	ports, err := local.Ports(1)
	if err != nil {
		return fmt.Errorf("%w, and on %s; is that an address of this host?", err, r.IP)
	}

	*addr = netip.AddrPortFrom(r.IP, uint16(ports[0])).String()
	listener, err := tls.Listen("tcp", *addr, config)
	if err != nil {
		return err
	}
	go serveTime(listener)
	return nil
}

// serveTime ends with the agent's process.
func serveTime(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go tellTime(conn)
	}
}

func tellTime(conn net.Conn) {
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(peerTimeout)); err != nil {
		return
	}
	question := make([]byte, 1)
	for {
		if _, err := io.ReadFull(conn, question); err != nil {
			return
		}
		if err := binary.Write(conn, binary.BigEndian, readClocks()); err != nil {
			return
		}
	}
}

func askTime(conn net.Conn) (Reading, error) {
	if _, err := conn.Write([]byte{0}); err != nil {
		return Reading{}, err
	}
	var theirs Reading
	err := binary.Read(conn, binary.BigEndian, &theirs)
	return theirs, err
}

// Compare estimates the offset of the agent that listens at the address in r.Path.
func (a *Agent) Compare(r Request, offset *Offset) error {
	config, err := r.Keys.tlsConfig()
	if err != nil {
		return err
	}
	dialer := &tls.Dialer{NetDialer: &net.Dialer{Timeout: peerTimeout}, Config: config}
	conn, err := dialer.DialContext(a.ctx, "tcp", r.Path)
	if err != nil {
		return err
	}
	defer conn.Close()

	_ = conn.SetDeadline(time.Now().Add(peerTimeout))
	*offset, err = estimateOffset(func() (Reading, error) { return askTime(conn) })
	return err
}
