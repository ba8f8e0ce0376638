package kafkaport

import (
	"net"
	"sync"
	"time"
)

// connections is the set of open connections, whose size is limited.
type connections struct {
	limit int

	mu sync.Mutex
	// idleSince is zero for a connection whose request is being answered.
	idleSince map[net.Conn]time.Time
}

// admit adds a connection. If the set is full, it makes room by closing the connection that has been idle longest,
// so that forgotten ones cannot lock clients out. It fails if all are busy.
func (c *connections) admit(conn net.Conn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()

	if len(c.idleSince) >= c.limit {
		oldest := c.longestIdle()
		if oldest == nil {
			return false
		}
		delete(c.idleSince, oldest)
		_ = oldest.Close()
	}
	c.idleSince[conn] = time.Now()
	return true
}

// longestIdle returns nil if no connection is idle. The caller holds c.mu.
func (c *connections) longestIdle() net.Conn {
	var oldest net.Conn
	for conn, since := range c.idleSince {
		if since.IsZero() {
			continue
		}
		if oldest == nil || since.Before(c.idleSince[oldest]) {
			oldest = conn
		}
	}
	return oldest
}

func (c *connections) markIdle(conn net.Conn) { c.setIdleSince(conn, time.Now()) }

func (c *connections) markBusy(conn net.Conn) { c.setIdleSince(conn, time.Time{}) }

func (c *connections) setIdleSince(conn net.Conn, since time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The connection may have been closed meanwhile to make room, and must then stay out of the set.
	if _, admitted := c.idleSince[conn]; admitted {
		c.idleSince[conn] = since
	}
}

// close closes a connection, and takes it out of the set.
func (c *connections) close(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.idleSince, conn)
	_ = conn.Close()
}
