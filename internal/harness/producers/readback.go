package producers

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// endMarker is the value of the record that ends what is read back.
// Unlike an offset that a broker gives, it cannot lag behind what has been acknowledged.
func (p *Producers) endMarker() []byte { return fmt.Appendf(nil, "the end of run %020d", p.run) }

// ReadBack returns, for each stream, the numbers of this trial's messages in the order of the partition's log.
// It needs the producers to be flushed.
func (p *Producers) ReadBack(ctx context.Context) ([][]int, error) {
	marker := p.endMarker()
	if err := p.plan.Cluster.WriteToEach(ctx, p.plan.Partitions, marker); err != nil {
		return nil, err
	}

	offsets := map[string]map[int32]kgo.Offset{}
	for _, partition := range p.plan.Partitions {
		if offsets[partition.Topic] == nil {
			offsets[partition.Topic] = map[int32]kgo.Offset{}
		}
		offsets[partition.Topic][partition.Index] = kgo.NewOffset().AtStart()
	}
	consumer, err := kgo.NewClient(append(p.plan.Cluster.options(), kgo.ConsumePartitions(offsets))...)
	if err != nil {
		return nil, err
	}
	defer consumer.Close()

	logs := make([][]int, len(p.plan.Partitions))
	ended := map[int]bool{}
	for len(ended) < len(logs) {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("read the messages back: %w", err)
		}
		for record := range fetches.RecordsAll() {
			stream := slices.IndexFunc(p.plan.Partitions, func(to Partition) bool {
				return to.Topic == record.Topic && to.Index == record.Partition
			})
			m, numbered := decodeMessage(record.Value)
			switch {
			case numbered && m.run == p.run:
				logs[stream] = append(logs[stream], m.number)
			case slices.Equal(record.Value, marker):
				ended[stream] = true
			}
		}
	}
	return logs, nil
}

// WriteToEach has every in-sync replica of some partitions acknowledge one record.
func (c Cluster) WriteToEach(ctx context.Context, partitions []Partition, value []byte) error {
	client, err := kgo.NewClient(append(c.options(), kgo.DisableIdempotentWrite(), kgo.UnknownTopicRetries(-1))...)
	if err != nil {
		return err
	}
	defer client.Close()

	var records []*kgo.Record
	for _, to := range partitions {
		records = append(records, &kgo.Record{Topic: to.Topic, Partition: to.Index, Value: value})
	}
	for _, result := range client.ProduceSync(ctx, records...) {
		if result.Err != nil {
			return fmt.Errorf("write to partition %s/%d: %w", result.Record.Topic, result.Record.Partition, result.Err)
		}
	}
	return nil
}
