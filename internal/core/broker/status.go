package broker

import (
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
)

// Serving says whether each of the brokers sees its present incarnation as active.
func (h *Host) Serving() bool {
	var serving bool
	h.view.Read(func(img *metadata.Image, _ backend.Position) { serving = h.isActiveIn(img) })
	return serving
}

// AwaitServing waits until [Host.Serving] holds, or ctx ends.
func (h *Host) AwaitServing(ctx context.Context) error {
	return h.view.Await(ctx, func(img *metadata.Image, _ backend.Position) bool { return h.isActiveIn(img) })
}

func (h *Host) isActiveIn(img *metadata.Image) bool {
	for _, id := range h.self.Brokers {
		b, _ := img.Broker(id)
		if b.Incarnation != h.self.Incarnation || !b.Active() {
			return false
		}
	}
	return true
}

// Status describes the role.
func (h *Host) Status(req *api.StatusRequest) *api.BrokerStatus {
	return &api.BrokerStatus{
		Host:            h.self,
		ControllerEpoch: h.view.Epoch(),
		Serving:         h.Serving(),
		Image:           rpc.Summarize(h.view.State, req),
	}
}

// Problems says what keeps the brokers from doing their job, beside being fenced.
func (h *Host) Problems() []*api.Problem {
	silence := h.controllerSilence()
	if silence <= silentTimeouts*h.opts.FailureTimeout {
		return nil
	}
	text := fmt.Sprintf("has reached no active controller for %s", api.Roughly(silence))
	return []*api.Problem{{Kind: "no-controller", Text: text}}
}

// Collectors returns the host's metrics.
func (h *Host) Collectors() []prometheus.Collector {
	epoch := prometheus.GaugeOpts{
		Name: "kctl_broker_controller_epoch",
		Help: "The highest controller epoch seen.",
	}
	offset := prometheus.GaugeOpts{
		Name: "kctl_broker_applied_offset",
		Help: "The sequence number of the last chunk applied.",
	}
	refusals := prometheus.CounterOpts{
		Name: "kctl_broker_stale_epoch_refusals_total",
		Help: "Updates refused for an old controller epoch.",
	}
	silence := prometheus.GaugeOpts{
		Name: "kctl_broker_controller_silence_seconds",
		Help: "The time since the active controller last answered.",
	}
	return []prometheus.Collector{
		prometheus.NewGaugeFunc(silence, func() float64 { return h.controllerSilence().Seconds() }),
		prometheus.NewGaugeFunc(epoch, func() float64 { return float64(h.view.Epoch()) }),
		prometheus.NewGaugeFunc(offset, func() float64 { return float64(h.view.Position().Seq) }),
		prometheus.NewCounterFunc(refusals, func() float64 { return float64(h.staleUpdates.Load()) }),
	}
}
