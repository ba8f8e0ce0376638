package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/host/remote"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

func examineHosts(ctx context.Context, cfg *config.Config) (all []finding) {
	group := remote.Connect(ctx, cfg.Remote())
	defer group.Close()
	for _, m := range group.Machines {
		for _, f := range examineHost(ctx, group, m) {
			f.Check = m.Address + ": " + f.Check
			all = append(all, f)
		}
	}
	for _, role := range []spec.Role{spec.RoleController, spec.RoleStore, spec.RoleBroker} {
		if err := cfg.CheckRoom(role, cfg.Quorum); err != nil {
			status := map[bool]string{false: statusFailed, true: statusWarning}[role == spec.RoleStore] // raft needs none
			all = append(all, finding{"roles", status, "too few hosts for the role " + string(role), err.Error()})
		}
	}
	if bound, err := group.SyncClocks(ctx); err == nil {
		f := finding{"clocks", statusOK, fmt.Sprintf("known to within %v between hosts, and %v from here", fine(bound.Hosts), fine(bound.Here)), ""}
		if bound.Here > 5*time.Millisecond {
			f.Status, f.Mend = statusWarning, "clients' times include the way from here; for those, run kctl on one of the hosts"
		}
		all = append(all, f)
	}
	return all
}

func fine(d time.Duration) time.Duration { return d.Round(10 * time.Microsecond) }

func examineHost(ctx context.Context, group *remote.Group, m *remote.Machine) []finding {
	if err := m.Err(); err != nil {
		return []finding{{"login", statusFailed, "cannot run kctl", err.Error()}}
	}
	all := []finding{
		{"login", statusOK, fmt.Sprintf("%s/%s at %s", m.About.OS, m.About.Arch, m.IP), ""},
		{"java", statusOK, fmt.Sprintf("%s (%s)", m.About.JavaVersion.Full, m.About.Java), ""},
	}
	if err := m.CheckJava(jvm.Kafka()); err != nil {
		all[1] = finding{"java", statusWarning, "only ZooKeeper and Kafka need it", err.Error()}
	}
	all = append(all, examineMachine(m.About.Info, m.About.Dir, "the host's dir in the config")...)
	var trips, offsets []string
	for _, other := range group.Machines {
		if other == m || other.Err() != nil {
			continue
		}
		offset, err := group.Compare(ctx, m, other)
		if err != nil {
			all = append(all, finding{"ports", statusFailed, "cannot reach " + other.Address, err.Error()})
			continue
		}
		trips = append(trips, fmt.Sprint(other.Address, " in ", fine(offset.RTT)))
		offsets = append(offsets, fmt.Sprintf("%s at %v (wall clock %v)", other.Address, offset.Monotonic.Round(time.Millisecond), offset.Wall.Round(time.Millisecond)))
	}
	if trips == nil {
		return all
	}
	return append(all, finding{"ports", statusOK, "round trips to " + strings.Join(trips, ", "), ""},
		finding{"clock", statusOK, "against this one, " + strings.Join(offsets, ", ") + "; kctl corrects for that", ""})
}
