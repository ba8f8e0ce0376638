package sim

// send carries a message, which may be lost, repeated or overtaken.
func (w *world) send(to *process, arrive func()) {
	lost := w.chance(3)
	if lost {
		return
	}

	repeated := w.chance(4)
	if repeated {
		w.afterIn(to, w.upTo(longestDelay), arrive)
	}

	delayed := w.chance(4)
	if delayed {
		w.afterIn(to, w.upTo(longestDelay), arrive)
	} else {
		w.afterIn(to, w.upTo(3), arrive)
	}
}

// A caller stands for a goroutine that makes one call at a time. As with gRPC, a call gets at most one reply,
// and none after it has been abandoned; but its request may still arrive, and more than once.
type caller struct {
	w       *world
	process *process

	// serial changes when a call begins or is answered, so that a reply to any other call is ignored.
	serial    int
	busyUntil instant
}

// idle says whether the last call has been answered or has timed out.
func (c *caller) idle() bool { return c.w.now >= c.busyUntil }

// abandon stops waiting for the present call.
func (c *caller) abandon() { c.busyUntil = 0 }

// A server handles a request. It returns what the caller is to do with the reply, or nil if the call has failed.
type server func() (onReply func())

// call sends a request to a process, in which serve handles it.
func (c *caller) call(to *process, serve server) {
	c.serial++
	c.busyUntil = c.w.now + callTimeout
	serial := c.serial

	replied := false
	c.w.send(to, func() {
		onReply := serve()
		if replied {
			return
		}
		replied = true
		c.w.send(c.process, func() { c.receive(serial, onReply) })
	})
}

func (c *caller) receive(serial int, onReply func()) {
	if serial != c.serial {
		return
	}
	c.serial++
	c.busyUntil = 0
	if onReply != nil {
		onReply()
	}
}
