package rpc

import (
	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// Summarize describes an image in a status reply.
func Summarize(state *metadata.State, req *api.StatusRequest) *api.ImageStatus {
	var summary *api.ImageStatus
	state.Read(func(img *metadata.Image, at backend.Position) {
		summary = summarizeImage(img, at, req)
	})
	return summary
}

func summarizeImage(img *metadata.Image, at backend.Position, req *api.StatusRequest) *api.ImageStatus {
	tally := img.Tally()
	summary := &api.ImageStatus{
		Position:        api.NewPosition(at),
		Topics:          int64(img.TopicCount()),
		Partitions:      int64(tally.Partitions),
		Offline:         int64(tally.Offline),
		UnderReplicated: int64(tally.UnderReplicated),
		Imbalanced:      int64(tally.Imbalanced),
		Reassigning:     int64(tally.Reassigning),
		Unsettled:       img.Unsettled(),
	}

	// Each of these costs a pass over the image, so it is left out unless it is asked for.
	if req.Digest {
		summary.Digest = img.Digest()
	}
	var loads map[metadata.BrokerID]metadata.Load
	if req.Loads {
		loads = img.Loads()
	}

	for _, b := range img.Brokers() {
		summary.Brokers = append(summary.Brokers, &api.BrokerSummary{
			Id:          b.ID,
			Epoch:       b.Epoch,
			State:       b.State(),
			Rack:        b.Rack,
			Leaderships: int64(loads[b.ID].Leaderships),
			Replicas:    int64(loads[b.ID].Replicas),
		})
	}
	return summary
}
