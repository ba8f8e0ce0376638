package controller

import (
	"context"
	"fmt"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/trace"
)

// Waves holds the settings for imitating Kafka's old ZooKeeper controller, which [rules.InWaves] describes.
type Waves struct {
	// Untimed says whether a bench is only setting the cluster up, so that the backend may skip the imitation.
	Untimed func() bool
}

// A waveDecider commits a broker's departure as two batches, and tells the backend what to read before each.
type waveDecider struct {
	core Core
	term backend.Term
}

func (w waveDecider) decide(rule rules.Rule) commitFunc {
	first := w.decideWave(rule)
	if first.records.Empty() {
		return nil
	}

	return func(ctx context.Context, event *trace.Event) error {
		if err := w.commit(ctx, first, event); err != nil {
			return err
		}
		if !first.unfinished {
			return nil
		}

		second := w.decideWave((*rules.Decision).Settle)
		if err := w.commit(ctx, second, event); err != nil {
			// The first wave has landed, so the error is not wrapped: it might say that nothing was applied.
			return fmt.Errorf("%w: in a second wave: %s", backend.ErrUnknownOutcome, err.Error())
		}
		return nil
	}
}

func (w waveDecider) decideWave(rule rules.Rule) *wave {
	batch := &wave{meteredBatch: meteredBatch{commits: w.core.commits}}
	w.core.State.Read(func(img *metadata.Image, _ backend.Position) {
		d := rules.DecideInWaves(img, w.core.Policy, rule)
		batch.records = d.Batch()
		batch.rereads = d.Rereads()
		batch.unfinished = d.Unfinished()
	})
	batch.untimed = w.core.Waves.Untimed()
	return batch
}

func (w waveDecider) commit(ctx context.Context, batch *wave, event *trace.Event) error {
	at, err := w.term.Commit(ctx, batch)
	batch.addTo(event, at, err)
	return err
}

// A wave is a batch that is also a backend.Rereader.
type wave struct {
	meteredBatch
	rereads    []string
	untimed    bool
	unfinished bool // says that a second wave must follow
}

var _ backend.Rereader = (*wave)(nil)

func (b *wave) Rereads() []string { return b.rereads }

func (b *wave) Untimed() bool { return b.untimed }
