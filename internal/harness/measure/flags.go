package measure

import (
	"fmt"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/trace"
)

// IfFlagged is in each warning that foresees unplanned elections or expiries, before the timeout that would avoid them.
const IfFlagged = "if trials are flagged, use --failure-timeout"

// IsUnplanned says whether a trial's flag is that of an unplanned election or expiry.
func IsUnplanned(flag string) bool {
	return strings.HasPrefix(flag, record.UnplannedPrefix)
}

// Flags names all that may have spoilt a trial's figures.
func Flags(r *record.Record) []string {
	var flags []string
	if bottleneck := r.Switch.Bottleneck(); bottleneck != "" {
		flags = append(flags, bottleneck)
	}
	if beganSnapshot(r) {
		flags = append(flags, "a controller began a snapshot during the trial")
	}

	if seen := r.Clients; seen != nil {
		if seen.Lateness > seen.Interval {
			behind := seen.Lateness.Round(time.Millisecond)
			flags = append(flags, fmt.Sprintf("the clients fell %v behind their own schedule", behind))
		}
		if seen.StillDown {
			flags = append(flags, "the clients were still waiting when they were stopped, so their figures are lower bounds")
		}
	}

	if r.Delivery != nil && r.Delivery.StillWaiting {
		flags = append(flags, "the producers were still waiting when they were stopped, so their gap is a lower bound")
	}

	for _, disturbance := range r.Disturbances() {
		flags = append(flags, record.UnplannedPrefix+disturbance.String())
	}
	return flags
}

func beganSnapshot(r *record.Record) bool {
	timeline := TimelineOf(r)
	for _, e := range r.Events {
		if e.Kind == trace.Snapshot && e.At > timeline.Start && e.At < timeline.End {
			return true
		}
	}
	return false
}

// Unplanned counts what happened to a cluster without a fault that called for it.
type Unplanned struct {
	Elections int
	Expiries  int
}

// UnplannedOf covers the cluster's whole life since its previous trial, so also the time between the two.
func UnplannedOf(r *record.Record) Unplanned {
	var count Unplanned
	for _, u := range r.Unplanned() {
		if u.Kind == record.Expiry {
			count.Expiries++
		} else {
			count.Elections++
		}
	}
	return count
}
