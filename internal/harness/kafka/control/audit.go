package control

import (
	"iter"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
)

// Audit sets the store's image beside the brokers' digests.
func Audit(im *metalog.Image, digests map[string]string) *harness.Audit {
	a := &harness.Audit{
		Epoch:   int64(im.Epoch),
		Write:   im.NextProducerID,
		Active:  map[int32]bool{},
		Topics:  map[string]iter.Seq2[int32, harness.Partition]{},
		Digest:  im.Digest(),
		Digests: digests,
	}
	for id := range im.Brokers {
		a.Active[id] = im.Active(id)
	}
	for _, t := range im.Topics {
		a.Topics[t.Name] = func(yield func(int32, harness.Partition) bool) {
			for index, p := range t.All() {
				if !yield(index, harness.Partition{Leader: p.Leader, Replicas: p.Replicas, ISR: p.ISR, Epoch: p.Epoch}) {
					return
				}
			}
		}
	}
	return a
}
