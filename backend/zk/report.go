package zk

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/zk/internal/client"
)

func (s *store) Report() backend.Report {
	r := backend.Report{
		External:       s.local == nil,
		FailureTimeout: s.servers.SessionTimeout,
		Settings:       s.settings.Report(),
	}
	if findings := s.findings.Load(); findings != nil {
		r.FailureTimeout = findings.SessionTimeout
		r.Members = findings.Voters
		if findings.Version != "" {
			r.Settings["version"] = findings.Version
		}
	}
	if r.FailureTimeout != s.config.FailureTimeout {
		r.Warnings = append(r.Warnings, s.timeoutWarning(r.FailureTimeout))
	}

	r.Settings["session_timeout"] = r.FailureTimeout.String()
	r.Settings["reads_in_flight"] = strconv.Itoa(s.settings.Limits.Reads)
	if s.settings.Mode == modes.Batched {
		r.Settings["multi_read"] = fmt.Sprintf("%d znodes, %d in flight", client.ZnodesPerRead, client.MultiReadsInFlight)
	}

	if s.local != nil {
		s.local.Report(&r)
		return r
	}
	r.Settings[client.ConnectKey] = strings.Join(s.servers.Addrs, ",") + s.layout.chroot
	r.Settings["tls"] = strconv.FormatBool(s.servers.TLS != nil)
	r.Settings["digest_auth"] = strconv.FormatBool(s.servers.User != "")
	return r
}

// timeoutWarning says why the session timeout differs from the failure timeout that the user asked for.
func (s *store) timeoutWarning(actual time.Duration) string {
	warning := fmt.Sprintf("ZooKeeper's session timeout is %v, not the %v asked for", actual, s.config.FailureTimeout)
	switch {
	case actual != s.servers.SessionTimeout:
		return warning + "; see minSessionTimeout and maxSessionTimeout on its servers"
	case actual == shortestTimeout:
		return warning + "; kctl goes no lower, since a routine pause of its collector would end sessions"
	}
	return warning
}
