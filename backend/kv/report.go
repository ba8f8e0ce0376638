package kv

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/kctl/kctl/backend"
)

func (s *store) Report() backend.Report {
	r := backend.Report{
		External:       s.target.External,
		FailureTimeout: s.config.FailureTimeout,
		Settings:       s.settings.Report(),
	}
	r.Settings["renewal"] = s.timers.renewal().String()
	r.Settings["expiry"] = s.timers.expiry().String()
	r.Settings["request_timeout"] = s.timers.request().String()
	r.Settings["tls"] = strconv.FormatBool(s.target.TLS != nil)
	if !s.spec.Watches {
		r.Settings["poll_interval"] = s.timers.poll().String()
		text := fmt.Sprintf("%s is polled every %v, so news of a change can be that much late.",
			s.spec.Title, s.timers.poll())
		r.Caveats = append(r.Caveats, backend.Caveat{Text: text})
	}

	if s.target.External {
		r.Settings[s.spec.External.Address.Key] = strings.Join(s.target.Addrs, ",")
		r.Settings["auth"] = strconv.FormatBool(s.target.Password != "")
	}
	if s.isLocal() {
		r.Settings["members"] = strconv.Itoa(len(s.config.Members))
	}
	if version, _ := s.findPrograms(); version != "" {
		r.Settings["version"] = version
	}
	if s.spec.Report != nil {
		s.spec.Report(s.target, &r)
	}
	if findings := s.findings.Load(); findings != nil {
		addFindings(&r, findings)
	}
	if s.timers.longestOutage() < r.FixedElection {
		objection := fmt.Sprintf("%s may take %v to replace its own leader, and a controller gives up after %v "+
			"without it", s.spec.Title, r.FixedElection, s.timers.longestOutage())
		r.Objection = func(backend.Conditions) string { return objection }
	}
	return r
}

// addFindings also warns of each caveat, since those are for the user to mend.
func addFindings(r *backend.Report, findings *Findings) {
	if r.External {
		r.Members = findings.Members
	}
	maps.Copy(r.Settings, findings.Settings)
	for _, caveat := range findings.Caveats {
		r.Caveats = append(r.Caveats, caveat)
		r.Warnings = append(r.Warnings, caveat.Text)
	}
}
