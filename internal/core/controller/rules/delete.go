package rules

import (
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// DeleteTopics hides topics, and then removes them.
func (d *Decision) DeleteTopics(req *api.DeleteTopicsRequest) []*api.Result {
	timesNamed := map[string]int{}
	for _, id := range req.Ids {
		timesNamed[string(id)]++
	}

	results := make([]*api.Result, len(req.Ids))
	var hidden []metadata.TopicRecord
	for i, raw := range req.Ids {
		id, _ := metadata.ParseTopicID(raw)
		t := d.img.TopicByID(id)
		switch {
		case timesNamed[string(raw)] > 1:
			results[i] = api.Refuse(api.InvalidRequest, "topic id %s is named twice", id)
		case t != nil:
			// A record whose Count is 0 hides the topic.
			hidden = append(hidden, metadata.TopicRecord{ID: id, Name: t.Name, Extent: t.Extent})
		case req.Retry && d.mayHaveDeleted(id):
			// An earlier attempt has had its effect.
		default:
			results[i] = unknownTopicID(id)
		}
	}

	d.hideAndRemove(hidden)
	return results
}

// mayHaveDeleted says whether a topic has a tombstone, or may have had one that a later change has replaced.
func (d *Decision) mayHaveDeleted(id metadata.TopicID) bool {
	return d.img.Deleted(id) || d.img.LastTombstone() > metadata.MaxTombstones
}

// hideAndRemove writes the deletion of topics, given the records that hide them.
func (d *Decision) hideAndRemove(hidden []metadata.TopicRecord) {
	// Tombstones come first, because a later controller cannot tell a deletion from an aborted creation.
	// The image keeps only so many, so in a huge request only the last topics get one.
	remembered := hidden[max(0, len(hidden)-metadata.MaxTombstones):]
	for i, t := range remembered {
		d.batch.SetTombstone(metadata.Tombstone{Seq: d.img.LastTombstone() + 1 + int64(i), ID: t.ID})
	}
	d.batch.Barrier()

	for _, t := range hidden {
		d.batch.SetTopic(t)
	}
	d.batch.Barrier()

	d.dropHidden(hidden)
}

// dropHidden removes the partitions that these records hide, and the topics that have no others.
func (d *Decision) dropHidden(topics []metadata.TopicRecord) {
	for _, t := range topics {
		d.batch.DropHidden(t)
	}
	d.batch.Barrier()

	for _, t := range topics {
		if t.Count == 0 {
			d.batch.RemoveTopic(t.ID)
			continue
		}
		t.Extent = t.Count
		d.batch.SetTopic(t)
	}
}
