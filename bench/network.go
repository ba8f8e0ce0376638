package bench

import (
	"context"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/host/hosting"
	"github.com/kctl/kctl/internal/spec"
)

// measureNetworks puts each emulated network into the manifest, as measured on the disk that the clusters will use.
func (r *runner) measureNetworks(ctx context.Context) error {
	// A run that is resumed has measured them before.
	if len(r.results.Manifest.Networks) > 0 {
		return nil
	}
	announce := func(network spec.Network) { r.opts.say("measuring the network " + network.String()) }
	calibrations, err := r.plan.provider.Calibrate(ctx, r.plan.networks, r.plan.out, announce)
	if err != nil {
		return err
	}
	for _, calibration := range calibrations {
		r.results.Manifest.Networks = append(r.results.Manifest.Networks, describeNetwork(calibration))
		r.warnOfSlowNetwork(calibration.Asked, calibration.Measured)
	}
	return nil
}

func (r *runner) warnOfSlowNetwork(asked spec.Network, measured emulated.Measured) {
	const (
		precision     = 10 * time.Microsecond
		leastRTTSlack = 150 * time.Microsecond
		fsyncSlack    = 300 * time.Microsecond
	)
	if measured.RTT > asked.RTT+asked.Jitter+max(asked.RTT/10, leastRTTSlack) {
		r.warn("a round trip of %v was measured as %v; is the machine busy?", asked.RTT, measured.RTT.Round(precision))
	}
	if asked.Fsync > 0 && measured.Fsync > asked.Fsync+fsyncSlack {
		r.warn("an fsync of %v was measured as %v; a disk can only be slowed", asked.Fsync, measured.Fsync.Round(precision))
	}
}

// describeNetwork is the one place that spells a network as results.json has it.
func describeNetwork(c hosting.Calibration) Network {
	return Network{
		Name: c.Asked.Preset,
		Delays: Delays{
			RTTMS:      clock.Milliseconds(c.Asked.RTT),
			LocalRTTMS: clock.Milliseconds(c.Asked.LocalRTT),
			FsyncMS:    clock.Milliseconds(c.Asked.Fsync),
		},
		JitterMS:  clock.Milliseconds(c.Asked.Jitter),
		Loss:      c.Asked.Loss,
		Bandwidth: c.Asked.Bandwidth,
		Measured: Delays{
			RTTMS:      clock.Milliseconds(c.Measured.RTT),
			LocalRTTMS: clock.Milliseconds(c.Measured.LocalRTT),
			FsyncMS:    clock.Milliseconds(c.Measured.Fsync),
		},
		TCP: c.TCP,
	}
}

func switchUsage(s emulated.Stats) SwitchUsage {
	return SwitchUsage{
		CPUMS:      clock.Milliseconds(s.CPU),
		Packets:    s.Packets,
		Late:       s.Late,
		LatenessMS: clock.Milliseconds(s.Lateness) / float64(max(s.Packets, 1)),
		Dropped:    s.Dropped,
		Fsyncs:     s.Fsyncs,
	}
}
