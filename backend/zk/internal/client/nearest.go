package client

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// unreachable is the connection time of a server that is down.
const unreachable = time.Hour

// PreferNearest has each new session first try a server that is among the quickest to connect to. A server answers
// reads by itself and passes writes on, so none is better than that. The library would draw any server,
// and leave the time of a load to chance. PreferNearest must be called before the first session opens.
func (c *Client) PreferNearest(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, c.config.SessionTimeout/2)
	defer cancel()
	times := make([]time.Duration, len(c.config.Addrs))
	var timing sync.WaitGroup
	for i, addr := range c.config.Addrs {
		timing.Go(func() { times[i] = c.connectionTime(ctx, addr) })
	}
	timing.Wait()

	// Servers that are about as near share the nodes between them.
	const tolerance = 400 * time.Microsecond
	limit := min(slices.Min(times)+tolerance, unreachable)
	for _, i := range rand.Perm(len(times)) {
		if times[i] < limit {
			c.firstServer = c.config.Addrs[i]
			return
		}
	}
}

// connectionTime returns the quickest of a few connections to a server.
func (c *Client) connectionTime(ctx context.Context, addr string) time.Duration {
	const tries = 3
	quickest := unreachable
	for range tries {
		began := time.Now()
		conn, err := c.dial(ctx, addr)
		if err != nil {
			break
		}
		quickest = min(quickest, time.Since(began))

		// Without a command, the server would log a broken handshake.
		_, _ = conn.Write([]byte("ruok"))
		_ = conn.Close()
	}
	return quickest
}
