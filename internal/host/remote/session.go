package remote

import (
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/hashicorp/yamux"
)

// silenceLimit is how long either end waits to hear from the other before it gives the session up.
const silenceLimit = 15 * time.Second

// sessionConfig is for both ends of a session, which carries many streams over the standard streams of one ssh.
func sessionConfig() *yamux.Config {
	c := yamux.DefaultConfig()
	c.KeepAliveInterval = time.Second
	c.ConnectionWriteTimeout = silenceLimit
	c.MaxStreamWindowSize = 4 << 20
	c.LogOutput = io.Discard
	return c
}

// A pipe is the standard streams of an ssh command, or of the agent at its other end.
type pipe struct {
	io.Reader
	io.WriteCloser
}

// A loginConn is the client's end of a session.
type loginConn struct{ login *login }

func (c loginConn) Read(p []byte) (int, error)  { return c.login.reader.Read(p) }
func (c loginConn) Write(p []byte) (int, error) { return c.login.stdin.Write(p) }

// Close also interrupts the session's read, which would never return if ssh has fallen silent.
func (c loginConn) Close() error {
	closeErr := c.login.stdin.Close()
	interruptErr := c.login.stdout.SetReadDeadline(time.Now())
	return errors.Join(closeErr, interruptErr)
}

// A forwardedConn is a stream whose Close also ends its reads, as a socket's does.
type forwardedConn struct{ net.Conn }

func (c forwardedConn) Close() error {
	interruptErr := c.SetDeadline(time.Now())
	closeErr := c.Conn.Close()
	return errors.Join(interruptErr, closeErr)
}

// readLine reads byte by byte, so that what follows the line stays in the stream.
func readLine(r io.Reader) (string, error) {
	var line strings.Builder
	b := make([]byte, 1)
	for {
		if _, err := io.ReadFull(r, b); err != nil {
			return line.String(), err
		}
		if b[0] == '\n' {
			return line.String(), nil
		}
		line.Write(b)
	}
}
