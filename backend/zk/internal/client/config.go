package client

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
)

// The keys of the backend's options for the user's own ensemble.
// They are declared here because this package's errors name them.
const (
	ConnectKey  = "connect"
	UserKey     = "user"
	PasswordKey = "password"
)

const defaultPort = "2181"

// A Config names an ensemble, and says how to speak to it.
type Config struct {
	Addrs []string
	TLS   *tls.Config // nil for plain TCP
	// User and Password are for the digest scheme.
	User     string
	Password string

	SessionTimeout time.Duration // asked for by the sessions that hold ephemeral znodes
	SyncLimit      time.Duration // how long followers wait for a leader that has gone silent
	External       bool          // the ensemble is the user's own
}

// ACL returns the ACL for new znodes, which admits only the user if there is one.
func (c Config) ACL() []zk.ACL {
	if c.User == "" {
		return zk.WorldACL(zk.PermAll)
	}
	return zk.DigestACL(zk.PermAll, c.User, c.Password)
}

func (c Config) digestLogin() string { return c.User + ":" + c.Password }

// ParseOptions returns the Config of the user's own ensemble, except for its timeouts.
// The chroot is empty if the connect string has none.
func ParseOptions(o backend.Options) (config Config, chroot string, err error) {
	if err := modes.RequireTogether(o, UserKey, PasswordKey); err != nil {
		return Config{}, "", err
	}
	if strings.Contains(o[UserKey], ":") {
		return Config{}, "", &backend.OptionError{Key: UserKey, Problem: "must not contain ':'"}
	}
	tlsConfig, err := modes.ClientTLS(o)
	if err != nil {
		return Config{}, "", err
	}
	addrs, chroot, err := parseConnect(o[ConnectKey])
	if err != nil {
		problem := err.Error() + "; write it as host:port,host:port/chroot"
		return Config{}, "", &backend.OptionError{Key: ConnectKey, Problem: problem}
	}
	return Config{Addrs: addrs, TLS: tlsConfig, User: o[UserKey], Password: o[PasswordKey], External: true}, chroot, nil
}

// parseConnect reads a connect string as ZooKeeper's own client does.
func parseConnect(connect string) (addrs []string, chroot string, err error) {
	if strings.Contains(connect, "@") || strings.Contains(connect, "://") {
		// The string is not repeated in the error, since it may hold a password.
		return nil, "", errors.New("takes no scheme, user or password")
	}

	servers, path, _ := strings.Cut(strings.TrimSpace(connect), "/")
	for server := range strings.SplitSeq(servers, ",") {
		addr, ok := parseServer(server)
		if !ok {
			return nil, "", fmt.Errorf("%q is not a server's address", server)
		}
		addrs = append(addrs, addr)
	}

	path = strings.TrimSuffix(path, "/")
	if path == "" {
		return addrs, "", nil
	}
	names := strings.Split(path, "/")
	reserved := names[0] == "zookeeper"
	if reserved || slices.ContainsFunc(names, isBadName) {
		return nil, "", fmt.Errorf("%q cannot be a chroot", "/"+path)
	}
	return addrs, "/" + path, nil
}

// parseServer returns the server as host:port.
func parseServer(server string) (addr string, ok bool) {
	addr = strings.TrimSpace(server)
	lacksPort := !strings.Contains(addr, ":") || strings.HasSuffix(addr, "]")
	if lacksPort {
		addr += ":" + defaultPort
	}

	name, portText, err := net.SplitHostPort(addr)
	if err != nil || name == "" || strings.ContainsFunc(name, unicode.IsSpace) {
		return "", false
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	return addr, err == nil && port != 0
}

// isBadName says whether a name cannot be part of a chroot.
func isBadName(name string) bool {
	if name == "" || name == "." || name == ".." {
		return true
	}
	// ZooKeeper refuses most characters above U+D7FF. A comma means that each server was given a chroot of its own.
	return strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) || r > 0xd7ff || r == ',' })
}
