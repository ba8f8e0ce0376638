package hosting

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/host/remote"
)

// Examine tests each of the user's machines, the ports between them, and their clocks.
func (p *sshProvider) Examine(ctx context.Context, exam Exam) []Finding {
	exam.Progress("looking at the hosts")
	group := remote.Connect(ctx, p.machines)
	defer group.Close()

	var findings []Finding
	for _, m := range group.Machines {
		for _, f := range examineLogin(ctx, group, m) {
			f.Check = m.Address + ": " + f.Check
			findings = append(findings, f)
		}
	}
	bound, err := group.SyncClocks(ctx)
	if err != nil {
		// The findings above already name the login or the port that failed.
		return findings
	}
	return append(findings, examineClocks(bound))
}

func examineLogin(ctx context.Context, group *remote.Group, m *remote.Machine) []Finding {
	if err := m.Err(); err != nil {
		return []Finding{Failure("login", "cannot run kctl", err.Error())}
	}
	findings := []Finding{
		OK("login", fmt.Sprintf("%s/%s at %s", m.About.OS, m.About.Arch, m.IP)),
		examineJava(m),
	}
	findings = append(findings, examineMachine(m.About.Info, m.About.Dir, "the host's dir in the config")...)
	return append(findings, examinePeers(ctx, group, m)...)
}

func examineJava(m *remote.Machine) Finding {
	if err := m.CheckJava(jvm.Kafka()); err != nil {
		return Warning("java", "only ZooKeeper and Kafka need it", err.Error())
	}
	return OK("java", fmt.Sprintf("%s (%s)", m.About.JavaVersion.Full, m.About.Java))
}

// examinePeers has one machine reach each of the others, and compare their clocks with its own.
func examinePeers(ctx context.Context, group *remote.Group, m *remote.Machine) []Finding {
	var findings []Finding
	var trips, offsets []string
	for _, peer := range group.Machines {
		if peer == m || peer.Err() != nil {
			continue
		}
		offset, err := group.Compare(ctx, m, peer)
		if err != nil {
			findings = append(findings, Failure("ports", "cannot reach "+peer.Address, err.Error()))
			continue
		}
		trips = append(trips, fmt.Sprintf("%s in %v", peer.Address, roundFinely(offset.RTT)))
		offsets = append(offsets, fmt.Sprintf("%s at %v (wall clock %v)",
			peer.Address, offset.Monotonic.Round(time.Millisecond), offset.Wall.Round(time.Millisecond)))
	}
	if len(trips) == 0 {
		return findings
	}
	return append(findings,
		OK("ports", "round trips to "+strings.Join(trips, ", ")),
		OK("clock", "against this one, "+strings.Join(offsets, ", ")+"; kctl corrects for that"))
}

func examineClocks(bound host.ClockError) Finding {
	found := fmt.Sprintf("known to within %v between hosts, and %v from here",
		roundFinely(bound.Hosts), roundFinely(bound.Here))
	if bound.Here > 5*time.Millisecond {
		return Warning("clocks", found, "clients' times include the way from here; for those, run kctl on one of the hosts")
	}
	return OK("clocks", found)
}

func roundFinely(d time.Duration) time.Duration { return d.Round(10 * time.Microsecond) }
