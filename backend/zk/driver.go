// Package zk runs kctl's controller on Apache ZooKeeper: a local ensemble of real JVMs, or the user's own.
package zk

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/internal/host"
)

const (
	homeKey     = "home"
	connectKey  = "connect"
	userKey     = "user"
	passwordKey = "password"

	defaultChroot = "/kctl"
	defaultPort   = "2181"
)

// Driver returns the driver of the backend "zk".
func Driver() backend.Driver { return driver{} }

type driver struct{}

func (driver) Describe() backend.Description {
	return backend.Description{
		Name:           "zk",
		Modes:          modes.Modes(true),
		PortsPerMember: portsPerMember,
		AnyHost:        true,
		MemberTLS:      true,
		Options: slices.Concat([]backend.Option{
			{Key: homeKey, Kind: backend.Path, Help: "the ZooKeeper installation to run, if not the one that kctl finds"},
			{Key: connectKey, Kind: backend.String, Help: "your own ensemble, as host:port,host:port/chroot; the chroot defaults to " + defaultChroot},
			{Key: userKey, Kind: backend.String, Help: "user name for digest authentication"},
			{Key: passwordKey, Kind: backend.Secret, Help: "that user's password"},
		}, modes.TLSOptions(), modes.Options()),
	}
}

func (driver) Configure(c backend.Config) (backend.Store, error) {
	s := &store{config: c, ensemble: ensemble{user: c.Options[userKey], password: c.Options[passwordKey], timeout: usableTimeout(c.FailureTimeout)}}
	if c.Dial == nil {
		s.config.Dial = host.Dial
	}
	if err := checkAccess(c.Options); err != nil {
		return nil, err
	}
	var err error
	if s.ensemble.tls, err = modes.ClientTLS(c.Options); err != nil {
		return nil, err
	}
	chroot := defaultChroot
	if connect := c.Options[connectKey]; connect != "" {
		s.ensemble.servers, chroot, err = parseConnect(connect)
	} else if s.local, err = newLocal(c, s.ensemble.timeout); err == nil {
		if s.ensemble.servers = s.local.servers(); s.local.secured() {
			s.ensemble.tls = c.TLS
		}
	}
	if err != nil {
		return nil, err
	}
	s.layout = newLayout(chroot, c, s.ensemble.acl())
	if s.settings, err = modes.Configure(c, s.layout.limits()); err != nil {
		return nil, err
	}
	if s.local == nil {
		s.ensemble.external, s.ensemble.syncLimit = true, stockSyncLimit
	} else if len(c.Members) > 1 {
		s.ensemble.syncLimit = tune(s.ensemble.timeout, c.Keys, s.settings).syncLimit()
	}
	return s, nil
}

// checkAccess refuses settings that would leave a user believing in protection that is not there.
func checkAccess(o backend.Options) error {
	for _, key := range []string{userKey, passwordKey, modes.CAFileKey, modes.CertFileKey, modes.KeyFileKey} {
		if o[key] != "" && o[connectKey] == "" {
			return &backend.OptionError{Key: key, Problem: "applies only to your own ensemble; set " + connectKey + " too"}
		}
	}
	switch user, password := o[userKey], o[passwordKey]; {
	case user == "" && password != "":
		return &backend.OptionError{Key: userKey, Problem: "must be set together with " + passwordKey}
	case user != "" && password == "":
		return &backend.OptionError{Key: passwordKey, Problem: "must be set together with " + userKey}
	case strings.Contains(user, ":"):
		return &backend.OptionError{Key: userKey, Problem: "must not contain ':'"}
	}
	return nil
}

// parseConnect reads a connect string as ZooKeeper's own client does.
func parseConnect(connect string) (servers []string, chroot string, err error) {
	refuse := func(problem string) ([]string, string, error) {
		return nil, "", &backend.OptionError{Key: connectKey, Problem: problem + "; write it as host:port,host:port/chroot"}
	}
	if strings.Contains(connect, "@") || strings.Contains(connect, "://") {
		return refuse("takes no scheme, user or password") // and is not repeated here, in case it has one
	}
	hosts, path, _ := strings.Cut(strings.TrimSpace(connect), "/")
	for server := range strings.SplitSeq(hosts, ",") {
		addr := strings.TrimSpace(server)
		if !strings.Contains(addr, ":") || strings.HasSuffix(addr, "]") {
			addr += ":" + defaultPort
		}
		host, port, _ := net.SplitHostPort(addr)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" || strings.ContainsFunc(host, unicode.IsSpace) {
			return refuse(fmt.Sprintf("%q is not a server's address", server))
		}
		servers = append(servers, addr)
	}
	if path = strings.TrimSuffix(path, "/"); path == "" {
		return servers, defaultChroot, nil
	}
	for i, name := range strings.Split(path, "/") {
		odd := strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) || r > 0xd7ff || r == ',' })
		if odd || name == "" || name == "." || name == ".." || i == 0 && name == "zookeeper" {
			return refuse(fmt.Sprintf("%q cannot be a chroot", "/"+path))
		}
	}
	return servers, "/" + path, nil
}
