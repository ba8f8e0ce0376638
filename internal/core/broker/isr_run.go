package broker

import (
	"context"

	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// expandISRs brings replicas back into the ISRs of the partitions that this process leads.
func (h *Host) expandISRs(ctx context.Context) {
	expander := Expander{Incarnation: h.self.Incarnation}
	for {
		l, ok := h.awaitLink(ctx)
		if !ok {
			return
		}

		viewChanged := h.view.Changed()
		var requests []*api.AlterPartitionsRequest
		h.view.Read(func(img *metadata.Image, at backend.Position) {
			requests = expander.Requests(img, at)
		})
		if err := alterPartitions(l, &expander, requests); err != nil {
			l.pause()
			continue
		}

		select {
		case <-viewChanged:
		case <-ctx.Done():
		}
	}
}

func alterPartitions(l *link, expander *Expander, requests []*api.AlterPartitionsRequest) error {
	for _, req := range requests {
		reply, err := l.client.AlterPartitions(l.ctx, req, grpc.WaitForReady(true))
		if err != nil {
			return err
		}
		expander.Answered(reply)
	}
	return nil
}
