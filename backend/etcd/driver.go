// Package etcd is the backend that keeps metadata, the election and liveness in etcd:
// in local members that run etcd's embed package, or in the user's own cluster.
package etcd

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/internal/host"
)

const (
	endpointsKey = "endpoints"
	prefixKey    = "prefix"
	userKey      = "user"
	passwordKey  = "password"
	quotaKey     = "quota_bytes"

	defaultPrefix = "/kctl"
)

// Driver returns the etcd backend. It is also a [backend.Server].
func Driver() backend.Driver { return driver{} }

type driver struct{}

func (driver) Describe() backend.Description {
	return backend.Description{
		Name:           "etcd",
		Modes:          modes.Modes(false),
		PortsPerMember: 2,
		AnyHost:        true,
		MemberTLS:      true,
		Options: slices.Concat(modes.Options(), []backend.Option{
			{Key: quotaKey, Kind: backend.Int, Default: "0", Help: "each member's storage quota; 0 sizes a local one from the metadata, and asks your own"},
			{Key: endpointsKey, Kind: backend.List, Help: "your own etcd, as host:port or URLs; if empty, kctl runs one"},
			{Key: prefixKey, Kind: backend.String, Default: defaultPrefix, Help: "the only place in which kctl writes"},
			{Key: userKey, Kind: backend.String, Help: "a user of your etcd who may read and write the prefix"},
			{Key: passwordKey, Kind: backend.Secret, Help: "that user's password"},
		}, modes.TLSOptions()),
	}
}

func (driver) Configure(c backend.Config) (backend.Store, error) {
	s := &store{config: c, external: c.Options[endpointsKey] != ""}
	if c.Dial == nil {
		s.config.Dial = host.Dial
	}
	var err error
	if s.external {
		s.config.Members = nil
		s.target, err = externalTarget(c.Options)
	} else {
		s.target, err = localTarget(c)
	}
	if err != nil {
		return nil, err
	}
	s.target.ttl = leaseTTL(c.FailureTimeout, s.external)

	prefix := strings.TrimRight(cmp.Or(c.Options[prefixKey], defaultPrefix), "/")
	if prefix == "" {
		return nil, &backend.OptionError{Key: prefixKey, Problem: "must name a place of kctl's own, such as " + defaultPrefix}
	}
	s.keys = layout{prefix: prefix + "/", root: prefix + "/"}
	if s.external && c.Scratch {
		s.keys.root = s.keys.scratch() + c.ClusterID + "/"
	}
	if s.settings, err = modes.Configure(c, s.limits()); err != nil {
		return nil, err
	}
	return s, nil
}

// A target is an etcd cluster, and how to speak to it.
type target struct {
	addrs          []string
	tls            *tls.Config // nil for plain TCP
	user, password string
	ttl            time.Duration // of leases, and the measure of every other timeout
}

func localTarget(c backend.Config) (target, error) {
	for _, key := range []string{userKey, passwordKey, modes.CAFileKey, modes.CertFileKey, modes.KeyFileKey} {
		if c.Options[key] != "" {
			return target{}, &backend.OptionError{Key: key, Problem: "is for your own etcd; set " + endpointsKey + " too"}
		}
	}
	if !slices.Contains([]int{0, 1, 3, 5}, len(c.Members)) {
		return target{}, fmt.Errorf("a local etcd has 1, 3 or 5 members, not %d", len(c.Members))
	}
	var t target
	if c.MemberTLS != (backend.TLSFiles{}) {
		t.tls = c.TLS
	}
	for i, m := range c.Members {
		if len(m.Ports) < 2 {
			return target{}, fmt.Errorf("etcd member %d needs 2 ports, and has %d", i, len(m.Ports))
		}
		t.addrs = append(t.addrs, m.Addr(0))
	}
	return t, nil
}

func externalTarget(o backend.Options) (target, error) {
	t := target{user: o[userKey], password: o[passwordKey]}
	switch {
	case t.user != "" && t.password == "":
		return target{}, &backend.OptionError{Key: passwordKey, Problem: "must be set together with " + userKey}
	case t.user == "" && t.password != "":
		return target{}, &backend.OptionError{Key: userKey, Problem: "must be set together with " + passwordKey}
	}
	schemes := map[string]bool{}
	for i, endpoint := range o.List(endpointsKey) {
		scheme, addr, problem := parseEndpoint(strings.TrimSpace(endpoint))
		if problem != "" {
			// The text is not shown, since it may hold a password.
			return target{}, &backend.OptionError{Key: endpointsKey, Problem: fmt.Sprintf("endpoint %d %s", i+1, problem)}
		}
		schemes[scheme], t.addrs = true, append(t.addrs, addr)
	}
	var err error
	if t.tls, err = modes.ClientTLS(o); err != nil {
		return target{}, err
	}
	if t.tls == nil && schemes["https"] {
		t.tls = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	if t.tls != nil && schemes["http"] {
		return target{}, &backend.OptionError{Key: endpointsKey, Problem: "http:// cannot be mixed with https:// or TLS files; use https:// throughout"}
	}
	return t, nil
}

func parseEndpoint(endpoint string) (scheme, addr, problem string) {
	const malformed = "is not host:port, http://host:port or https://host:port"
	if strings.Contains(endpoint, "@") {
		return "", "", "holds credentials; put them in " + userKey + " and " + passwordKey
	}
	if !strings.Contains(endpoint, "://") {
		endpoint = "//" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil || !slices.Contains([]string{"", "http", "https"}, u.Scheme) ||
		u.Hostname() == "" || u.Port() == "" || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
		return "", "", malformed
	}
	return u.Scheme, net.JoinHostPort(u.Hostname(), u.Port()), ""
}
