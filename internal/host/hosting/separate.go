package hosting

import (
	"errors"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/spec"
)

// checkSeparable says what keeps the members of a store from having hosts of their own, emulated or real.
// The caller's error is returned for a store that kctl does not run.
func checkSeparable(cluster *spec.Cluster, store backend.Store, ifExternal error) error {
	about := cluster.Target.Driver.Describe()
	switch {
	case about.Embedded:
		return nil
	case store.Report().External:
		return ifExternal
	case about.PortsPerMember == 0:
		return errors.New("its processes share one directory, and hosts do not")
	case !about.AnyHost:
		return errors.New("its members listen only on loopback; " +
			"the backend must use StoreMember.Addr, and set Description.AnyHost")
	case cluster.Local.Secured() && !about.MemberTLS:
		return errors.New("its members have no TLS; to let them listen in plain text, add --insecure")
	}
	return nil
}
