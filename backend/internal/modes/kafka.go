package modes

import (
	"context"

	"github.com/kctl/kctl/backend"
)

// This file holds what classic mode does only because Kafka's ZooKeeper controller does it.
// No guarantee depends on it.

// classicInFlight is the default of Kafka's zookeeper.max.in.flight.requests.
const classicInFlight = 10

// classicLimits returns a store's limits as Kafka would use them, with one key to a request.
func classicLimits(store Limits) Limits {
	store.Ops = 1
	store.InFlight = classicInFlight
	store.Reads = classicInFlight
	return store
}

// imitateKafka makes the reads with which Kafka's controller would begin a change,
// and returns the limits within which to write it.
func (w *Writer) imitateKafka(ctx context.Context, b backend.Rereader) (Limits, error) {
	settings := w.reader.settings
	if b.Untimed() {
		// The batch only sets up a bench, so there is no need to be as slow as Kafka.
		return settings.storeLimits, nil
	}
	return settings.Limits, w.reread(ctx, b.Rereads())
}

// reread reads keys one to a request. Kafka must, because brokers once wrote those keys too.
// Here only the controller writes them, so the values go unused.
func (w *Writer) reread(ctx context.Context, keys []string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(w.life, cancel)
	defer stop()

	for _, err := range w.reader.getData(ctx, keys) {
		if err == nil {
			continue
		}
		if w.life.Err() != nil {
			// The term is over, but it is for the store to refuse the write.
			return nil
		}
		return err
	}
	return nil
}
