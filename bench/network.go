package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

// checkNetworks refuses a machine that cannot emulate them, and warns of settings that defeat their purpose.
func (p *plan) checkNetworks() error {
	farthest := p.networks[len(p.networks)-1]
	if !farthest.Emulated() {
		return nil
	}
	if least := 10 * (farthest.RTT + farthest.Jitter); p.cfg.FailureTimeout < least {
		p.warn("at a round trip of %v, distance alone can end sessions; if trials are flagged, use --failure-timeout %v", farthest.RTT, least)
	}
	if zones := topology.Zones(p.sizes[0].Brokers); len(zones) < 3 && p.cfg.Quorum > 1 {
		p.warn("the brokers are in fewer than three racks, so one zone holds a majority of the controllers and of the store")
	}
	if s := p.sizes[0]; s.Processes < len(s.Brokers) && s.Processes <= len(topology.Zones(s.Brokers)) {
		p.warn("brokers of different racks share a process, and so a zone; raise --broker-processes")
	}
	return emulated.Check()
}

// measureNetworks starts each by itself, on the disk that the clusters will use.
func (r *runner) measureNetworks(ctx context.Context) error {
	for _, asked := range slices.DeleteFunc(slices.Clone(r.networks), func(n spec.Network) bool { return !n.Emulated() }) {
		r.opts.Progress(Progress{Doing: "measuring the network " + asked.String()})
		measured, tcp, err := measureNetwork(ctx, asked, r.out)
		if err != nil {
			return err
		}
		ms := clock.Milliseconds
		r.results.Manifest.Networks = append(r.results.Manifest.Networks, Network{
			Name: asked.Preset, Delays: Delays{ms(asked.RTT), ms(asked.LocalRTT), ms(asked.Fsync)},
			JitterMS: ms(asked.Jitter), Loss: asked.Loss, Bandwidth: asked.Bandwidth,
			Measured: Delays{ms(measured.RTT), ms(measured.LocalRTT), ms(measured.Fsync)}, TCP: tcp,
		})
		const fine = 10 * time.Microsecond
		if measured.RTT > asked.RTT+asked.Jitter+max(asked.RTT/10, 150*time.Microsecond) {
			r.warnLate(fmt.Sprintf("a round trip of %v was measured as %v; is the machine busy?", asked.RTT, measured.RTT.Round(fine)))
		}
		if asked.Fsync > 0 && measured.Fsync > asked.Fsync+300*time.Microsecond {
			r.warnLate(fmt.Sprintf("an fsync of %v was measured as %v; a disk can only be slowed", asked.Fsync, measured.Fsync.Round(fine)))
		}
	}
	return nil
}

func measureNetwork(ctx context.Context, asked spec.Network, parent string) (_ emulated.Measured, tcp map[string]string, err error) {
	dir, err := os.MkdirTemp(parent, "network-")
	if err != nil {
		return emulated.Measured{}, nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	n, err := emulated.Start(ctx, emulated.Options{Settings: asked.Settings, Dir: dir})
	if err != nil {
		return emulated.Measured{}, nil, err
	}
	measured, err := n.Measure(ctx)
	return measured, n.Sysctls(), errors.Join(err, n.Stop())
}

func switchUsage(s emulated.Stats) SwitchUsage {
	return SwitchUsage{
		CPUMS: clock.Milliseconds(s.CPU), Packets: s.Packets, Late: s.Late, Dropped: s.Dropped, Fsyncs: s.Fsyncs,
		LatenessMS: clock.Milliseconds(s.Lateness) / float64(max(s.Packets, 1)),
	}
}
