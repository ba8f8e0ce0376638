package client

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
)

// The keys of the backend's options. They are declared here because this package's errors name them.
const (
	EndpointsKey = "endpoints"
	PrefixKey    = "prefix"
	UserKey      = "user"
	PasswordKey  = "password"
	QuotaKey     = "quota_bytes"
)

// The limits of a request.
const (
	// StockTxnOps is the default of etcd's --max-txn-ops.
	StockTxnOps = 128
	// StockRequestBytes is the default of etcd's --max-request-bytes.
	StockRequestBytes = 1536 << 10
	// RequestSlack is the room to leave in a request for the fence, the tail and etcd's own header.
	RequestSlack = 16 << 10
)

// A Config names an etcd cluster, and says how to speak to it.
type Config struct {
	Addrs    []string
	TLS      *tls.Config // nil for plain TCP
	User     string
	Password string
	TTL      time.Duration // of leases; the Client's other timeouts follow from it
}

// ParseOptions returns the Config of the user's own etcd, except for its TTL.
func ParseOptions(o backend.Options) (Config, error) {
	if err := modes.RequireTogether(o, UserKey, PasswordKey); err != nil {
		return Config{}, err
	}
	config := Config{User: o[UserKey], Password: o[PasswordKey]}

	schemes := map[string]bool{}
	for i, endpoint := range o.List(EndpointsKey) {
		scheme, addr, err := parseEndpoint(strings.TrimSpace(endpoint))
		if err != nil {
			// The endpoint's text is not shown, since it may hold a password.
			return Config{}, &backend.OptionError{Key: EndpointsKey, Problem: fmt.Sprintf("endpoint %d %v", i+1, err)}
		}
		schemes[scheme] = true
		config.Addrs = append(config.Addrs, addr)
	}

	var err error
	config.TLS, err = modes.ClientTLS(o)
	if err != nil {
		return Config{}, err
	}
	if config.TLS == nil && schemes["https"] {
		config.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	if config.TLS != nil && schemes["http"] {
		const problem = "http:// cannot be mixed with https:// or TLS files; use https:// throughout"
		return Config{}, &backend.OptionError{Key: EndpointsKey, Problem: problem}
	}
	return config, nil
}

var errMalformedEndpoint = errors.New("is not host:port, http://host:port or https://host:port")

// parseEndpoint returns an empty scheme for a bare host:port.
func parseEndpoint(endpoint string) (scheme, addr string, err error) {
	if strings.Contains(endpoint, "@") {
		return "", "", fmt.Errorf("holds credentials; put them in %s and %s", UserKey, PasswordKey)
	}
	if !strings.Contains(endpoint, "://") {
		endpoint = "//" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil {
		return "", "", errMalformedEndpoint
	}

	knownScheme := u.Scheme == "" || u.Scheme == "http" || u.Scheme == "https"
	hasHostAndPort := u.Hostname() != "" && u.Port() != ""
	hasMore := strings.Trim(u.Path, "/") != "" || u.RawQuery != ""
	if !knownScheme || !hasHostAndPort || hasMore {
		return "", "", errMalformedEndpoint
	}
	return u.Scheme, net.JoinHostPort(u.Hostname(), u.Port()), nil
}
