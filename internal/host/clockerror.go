package host

import "time"

// A ClockError bounds how far apart two stamps of one moment can be, once they are on this machine's clock.
type ClockError struct {
	// Hosts is the bound between the stamps of any two hosts.
	Hosts time.Duration
	// Here is the bound between the stamp of a host and one of this machine.
	Here time.Duration
}
