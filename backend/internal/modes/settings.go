package modes

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/snapshots"
)

// The names of the modes.
const (
	Batched = "batched"
	Classic = "classic"
	LogMode = "log"
)

// The keys of the options that [Options] describes.
const (
	BatchSizeKey = "batch_size"
	InFlightKey  = "in_flight"
)

const maxInFlight = 4096

// Modes describes the modes, the default first.
// A bench compares the default, and also those modes that are named in compared.
func Modes(compared ...string) []backend.Mode {
	all := []backend.Mode{
		{Name: Batched},
		{Name: Classic, Waves: true},
		{Name: LogMode, Pull: true},
	}
	for i := range all {
		all[i].Compare = slices.Contains(compared, all[i].Name)
	}
	return all
}

// Options describes the settings that [Configure] reads.
func Options() []backend.Option {
	return []backend.Option{
		{
			Key: BatchSizeKey, Kind: backend.Int, Default: "0",
			Help: "most keys in one write; 0 is 1 in classic mode, and otherwise what suits the store",
		},
		{
			Key: InFlightKey, Kind: backend.Int, Default: "0",
			Help: "requests in flight; 0 is 10 in classic mode, and otherwise what suits the store",
		},
		snapshots.Option(),
	}
}

// Settings are a mode and the limits in force for it.
type Settings struct {
	Mode          string
	Limits        Limits
	SnapshotBytes int64

	storeLimits Limits // what suits the store, before the mode and the options have changed it
}

// Configure combines the mode and options of c with what suits the store.
// A batch size that the user has set replaces store.Ops, even if it is larger.
func Configure(c backend.Config, store Limits) (Settings, error) {
	mode := cmp.Or(c.Mode, Batched)
	limits := store
	switch mode {
	case Batched, LogMode:
	case Classic:
		limits = classicLimits(store)
	default:
		return Settings{}, fmt.Errorf("unknown mode %q; use %s, %s or %s", c.Mode, Batched, Classic, LogMode)
	}

	inFlight := c.Options.Int(InFlightKey)
	if inFlight > maxInFlight {
		problem := fmt.Sprintf("%d is too many; the most is %d", inFlight, maxInFlight)
		return Settings{}, &backend.OptionError{Key: InFlightKey, Problem: problem}
	}
	limits.Ops = cmp.Or(c.Options.Int(BatchSizeKey), limits.Ops)
	limits.InFlight = cmp.Or(inFlight, limits.InFlight)
	limits.Reads = cmp.Or(inFlight, limits.Reads, limits.InFlight)

	return Settings{
		Mode:          mode,
		Limits:        limits,
		SnapshotBytes: int64(cmp.Or(c.Options.Int(snapshots.Key), snapshots.DefaultBytes)),
		storeLimits:   store,
	}, nil
}

// MostOps returns the most keys that any one write has, which the store must accept.
// In classic mode, the writes that set up a bench are larger than the limits in force.
func (s Settings) MostOps() int {
	if s.Mode == Classic {
		return max(s.Limits.Ops, s.storeLimits.Ops)
	}
	return s.Limits.Ops
}

// Report returns a new map of the settings, to start [backend.Report.Settings] with.
func (s Settings) Report() map[string]string {
	r := map[string]string{
		"mode":        s.Mode,
		BatchSizeKey:  strconv.Itoa(s.Limits.Ops),
		"batch_bytes": strconv.Itoa(s.Limits.Bytes),
		InFlightKey:   strconv.Itoa(s.Limits.InFlight),
	}
	if s.Mode == LogMode {
		r[snapshots.Key] = strconv.FormatInt(s.SnapshotBytes, 10)
	}
	return r
}

// LogBytes estimates the most that log mode keeps for so many keys: two snapshots while one
// replaces the other, and the log since the snapshot before them.
func (s Settings) LogBytes(keys int) int64 {
	const packedKeyBytes = 48
	snapshot := int64(keys) * packedKeyBytes
	return 2*snapshot + 3*snapshots.Threshold(s.SnapshotBytes, snapshot)
}
