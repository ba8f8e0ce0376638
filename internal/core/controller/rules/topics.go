package rules

import (
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

func unknownTopic(name string) *api.Result {
	return api.Refuse(api.UnknownTopicOrPartition, "topic %.300s does not exist", name)
}

func unknownTopicID(id metadata.TopicID) *api.Result {
	return api.Refuse(api.UnknownTopicID, "no topic has the id %s", id)
}

// resolveTopics returns for each item either its topic or a refusal.
func resolveTopics[Item interface{ GetTopic() *api.TopicRef }](img *metadata.Image, items []Item) ([]*metadata.Topic, []*api.Result) {
	topics, results := make([]*metadata.Topic, len(items)), make([]*api.Result, len(items))
	named := map[*metadata.Topic]int{}
	for i, item := range items {
		ref := item.GetTopic()
		if id, byID := metadata.ParseTopicID(ref.GetId()); byID {
			if topics[i] = img.TopicByID(id); topics[i] == nil {
				results[i] = unknownTopicID(id)
			}
		} else if topics[i] = img.Topic(ref.GetName()); topics[i] == nil {
			results[i] = unknownTopic(ref.GetName())
		}
		named[topics[i]]++
	}
	for i, t := range topics {
		if t != nil && named[t] > 1 {
			topics[i], results[i] = nil, api.Refuse(api.InvalidRequest, "topic %s is named twice", t.Name)
		}
	}
	return topics, results
}

// DeleteTopics hides topics, and then removes them.
func (d *Decision) DeleteTopics(req *api.DeleteTopicsRequest) []*api.Result {
	named := map[string]int{}
	for _, id := range req.Ids {
		named[string(id)]++
	}
	results := make([]*api.Result, len(req.Ids))
	var hidden []metadata.TopicRecord
	for i, raw := range req.Ids {
		id, _ := metadata.ParseTopicID(raw)
		switch t := d.img.TopicByID(id); {
		case named[string(raw)] > 1:
			results[i] = api.Refuse(api.InvalidRequest, "topic id %s is named twice", id)
		case t != nil:
			hidden = append(hidden, metadata.TopicRecord{ID: id, Name: t.Name, Extent: t.Extent})
		case !req.Retry || !d.mayHaveDeleted(id):
			results[i] = unknownTopicID(id)
		}
	}

	// Tombstones come first, because a later controller cannot tell a deletion from an aborted creation.
	for i, t := range hidden[max(0, len(hidden)-metadata.MaxTombstones):] {
		d.batch.SetTombstone(metadata.Tombstone{Seq: d.img.LastTombstone() + 1 + int64(i), ID: t.ID})
	}
	d.batch.Barrier()
	for _, t := range hidden {
		d.batch.SetTopic(t)
	}
	d.batch.Barrier()
	d.dropHidden(hidden)
	return results
}

// mayHaveDeleted says whether a topic has a tombstone, or may have had one that a later change has replaced.
func (d *Decision) mayHaveDeleted(id metadata.TopicID) bool {
	return d.img.Deleted(id) || d.img.LastTombstone() > metadata.MaxTombstones
}

// dropHidden removes the partitions that these records hide, and the topics that have no others.
func (d *Decision) dropHidden(topics []metadata.TopicRecord) {
	for _, t := range topics {
		d.batch.DropHidden(t)
	}
	d.batch.Barrier()
	for _, t := range topics {
		if t.Extent = t.Count; t.Count == 0 {
			d.batch.RemoveTopic(t.ID)
		} else {
			d.batch.SetTopic(t)
		}
	}
}
