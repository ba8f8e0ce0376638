package spec

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// A Destination is a host's address in the two parts that ssh takes.
type Destination struct {
	// Target is a name or an IP address, after any "user@".
	Target string
	// Port is 0 where the user's ssh config decides.
	Port int
}

// These forms allow nothing that ssh could take for an option, or pass to a shell in a ProxyCommand.
var (
	userForm = regexp.MustCompile(`^\w[\w.@-]*$`)
	nameForm = regexp.MustCompile(`^\w[\w.-]*$`)
	ipv6Form = regexp.MustCompile(`^[[:xdigit:]:.]+(%[\w.-]+)?$`)
)

// Destination reads an address of the form [ssh://][user@]host[:port]. Before a port, an IPv6 address has brackets.
func (h Host) Destination() (Destination, error) {
	malformed := fmt.Errorf("%q is not a host for ssh, such as db1, me@db1:2222 or [2001:db8::1]:2222", h.Address)
	rest, isURL := strings.CutPrefix(h.Address, "ssh://")
	if isURL {
		rest = strings.TrimSuffix(rest, "/")
	}
	userEnd := strings.LastIndex(rest, "@")
	if userEnd >= 0 && !userForm.MatchString(rest[:userEnd]) {
		return Destination{}, malformed
	}
	userWithAt := rest[:userEnd+1]
	name, port, hasPort := splitPort(rest[userEnd+1:])
	isHost := nameForm.MatchString(name) || isIPv6(name)
	if !isHost || strings.Contains(port, ":") {
		return Destination{}, malformed
	}
	if !hasPort {
		return Destination{Target: userWithAt + name}, nil
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return Destination{}, fmt.Errorf("%q has the port %q, which is not a number from 1 to 65535", h.Address, port)
	}
	return Destination{Target: userWithAt + name, Port: int(number)}, nil
}

// splitPort differs from net.SplitHostPort in that the port may be missing.
func splitPort(address string) (name, port string, hasPort bool) {
	if isIPv6(address) {
		return address, "", false
	}
	inside, after, closed := strings.Cut(address, "]")
	if !closed || !strings.HasPrefix(inside, "[") {
		return strings.Cut(address, ":")
	}
	port, hasPort = strings.CutPrefix(after, ":")
	if !hasPort && after != "" {
		return address, "", false
	}
	return inside[1:], port, hasPort
}

func isIPv6(text string) bool {
	ip, err := netip.ParseAddr(text)
	return err == nil && ip.Is6() && ipv6Form.MatchString(text)
}
