package etcd

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
)

func (s *store) Report() backend.Report {
	ttl := s.servers.TTL
	r := backend.Report{External: s.local == nil, FailureTimeout: ttl, Settings: s.settings.Report()}
	r.Settings[client.PrefixKey] = s.layout.prefix
	r.Settings["lease_ttl"] = ttl.String()
	r.Settings["lease_renewal"] = client.KeepAliveInterval(ttl).Round(time.Millisecond).String()
	r.Settings["step_down_after"] = client.GiveUpAfter(ttl).String()

	if ttl != s.config.FailureTimeout {
		shortest := shortestLocalTTL
		if s.local == nil {
			shortest = shortestStockTTL
		}
		r.Warnings = append(r.Warnings, fmt.Sprintf(
			"etcd leases last whole seconds, and at least %v here: the failure timeout is %v, not %v",
			shortest, ttl, s.config.FailureTimeout))
	}

	if s.local == nil {
		s.reportExternal(&r)
		return r
	}
	s.local.Report(&r)
	if s.servers.TLS != nil {
		r.Settings["tls"] = "true"
	}
	return r
}

func (s *store) reportExternal(r *backend.Report) {
	r.Settings[client.EndpointsKey] = strings.Join(s.servers.Addrs, ",")
	r.Settings["tls"] = strconv.FormatBool(s.servers.TLS != nil)
	r.Settings["auth"] = strconv.FormatBool(s.servers.User != "")
	r.Settings["compaction"] = "left to the servers"
	if s.servers.User != "" && s.servers.TLS == nil {
		r.Warnings = append(r.Warnings, "the etcd password crosses the network unencrypted; use https:// endpoints")
	}
	if findings := s.findings.Load(); findings != nil {
		s.reportFindings(r, findings)
	}
}

// reportFindings adds what the user's servers have said of themselves.
func (s *store) reportFindings(r *backend.Report, findings *client.Findings) {
	r.Members = findings.Voters
	if r.Members > 0 {
		r.Settings["members"] = strconv.Itoa(r.Members)
	}
	r.Warnings = append(r.Warnings, findings.Failures...)

	var versions []string
	for _, server := range findings.Servers {
		if server.Version != "" {
			versions = append(versions, server.Version)
		}
		if warning := s.warningAbout(server); warning != "" {
			r.Warnings = append(r.Warnings, warning)
		}
	}
	if len(versions) > 0 {
		slices.Sort(versions)
		r.Settings["version"] = strings.Join(slices.Compact(versions), ",")
	}
}

// warningAbout returns "" for a server that has no alarm, and whose size and quota are known.
func (s *store) warningAbout(server client.Server) string {
	switch {
	case server.Alarms != "":
		return fmt.Sprintf("etcd at %s reports: %s", server.Addr, server.Alarms)
	case server.Size == 0:
		return fmt.Sprintf("etcd at %s keeps its size from this user and serves no /metrics, "+
			"so kctl cannot stop before its quota", server.Addr)
	case server.Quota == 0 && s.configuredQuota() == 0:
		return fmt.Sprintf("etcd at %s does not tell its quota; if it is not etcd's default of 2 GiB, set %s",
			server.Addr, client.QuotaKey)
	}
	return ""
}
