package kv

import "time"

// timers derives every period from the failure timeout.
type timers struct {
	failureTimeout time.Duration
}

// renewal is how often a live process rewrites its key.
func (t timers) renewal() time.Duration { return t.failureTimeout / 4 }

// expiry is how long a key must be silent. On average a process dies half a renewal after its last write,
// and so is found dead after the failure timeout.
func (t timers) expiry() time.Duration { return t.failureTimeout + t.renewal()/2 }

// longestOutage is how long the store may be away without an expiry, even if it goes just before a renewal.
func (t timers) longestOutage() time.Duration { return t.expiry() - t.renewal() }

// request bounds a small request, and leaves time to repeat a renewal on another server before the expiry.
func (t timers) request() time.Duration { return t.failureTimeout / 2 }

// bulk bounds a request for metadata. A server that hangs is noticed sooner, by the small requests beside it.
func (t timers) bulk() time.Duration { return max(5*t.failureTimeout, 10*time.Second) }

// longestOpening bounds connecting to a slow server, and creating a place.
func (t timers) longestOpening() time.Duration { return max(t.request(), 3*time.Second) }

// poll is how often a key is read on a store that cannot watch.
func (t timers) poll() time.Duration { return max(t.failureTimeout/100, 2*time.Millisecond) }

// probeTimeout is how long the user's own servers get to answer before they count as down.
const probeTimeout = 6 * time.Second
