package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/kv"
)

func checkURL(t kv.Target) error {
	u, err := url.Parse(primaryAddr(t))
	if err != nil || (u.Scheme != "postgres" && u.Scheme != "postgresql") || u.Opaque != "" {
		return &backend.OptionError{Key: urlKey, Problem: "is not a URL such as postgres://host:5432/database"}
	}
	_, hasPassword := u.User.Password()
	// A password with a slash or a question mark in it ends up in a later part of the URL.
	isMisread := strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")
	if hasPassword || isMisread || u.Query().Has("password") || u.Query().Has("sslpassword") {
		const problem = "holds a password; put that in password, or in KCTL_POSTGRES_PASSWORD"
		return &backend.OptionError{Key: urlKey, Problem: problem}
	}
	return nil
}

func primaryAddr(t kv.Target) string { return t.Addrs[0] }

// poolConfig takes the user's URL, or the address of a local member.
func poolConfig(t kv.Target, addr string) (*pgxpool.Config, error) {
	if !t.External {
		addr = "postgres://" + localRole + "@" + addr + "/postgres?sslmode=disable&target_session_attrs=any"
	}
	config, err := pgxpool.ParseConfig(addr)
	if err != nil {
		return nil, kv.Permanent(err)
	}
	// A renewal must not wait for a free session, nor for a new one to be forked.
	config.MaxConns = kv.MaxInFlight + 8
	config.MinConns = 2
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }

	session := &config.ConnConfig.Config
	session.User = cmp.Or(t.User, session.User)
	session.Password = cmp.Or(t.Password, session.Password)
	session.OnNotice = keepWarning
	session.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if network == "unix" {
			return new(net.Dialer).DialContext(ctx, network, addr)
		}
		return t.Dial(ctx, addr)
	}
	if t.TLS != nil {
		requireTLS(session, t.TLS)
	}
	if !t.External {
		clear(session.RuntimeParams) // The user's PGOPTIONS are not meant for this server.
	}
	setParameters(session.RuntimeParams, t.FailureTimeout)
	return config, nil
}

func requireTLS(session *pgconn.Config, shared *tls.Config) {
	forHost := func(host string) *tls.Config {
		config := shared.Clone()
		config.ServerName = host
		return config
	}
	session.TLSConfig = forHost(session.Host)
	for _, fallback := range session.Fallbacks {
		fallback.TLSConfig = forHost(fallback.Host)
	}
}

// setParameters overrides whatever defaults the server has for these.
func setParameters(parameters map[string]string, failureTimeout time.Duration) {
	parameters["application_name"] = "kctl"
	parameters["synchronous_commit"] = "on"
	parameters["client_min_messages"] = "warning"
	parameters["default_transaction_isolation"] = "read committed"
	// A plan that was made for the empty table would otherwise be kept, and read millions of rows for one key.
	parameters["enable_seqscan"] = "off"
	parameters["jit"] = "off"
	// The server does not notice that a client has given up waiting for a lock.
	parameters["lock_timeout"] = strconv.FormatInt(2*max(failureTimeout, time.Second).Milliseconds(), 10)
}
