package rules

import (
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// BeginTerm is a new controller's first write: the cluster's record, as it was or for the first time.
// It refuses an image that belongs to another cluster.
func (d *Decision) BeginTerm(clusterID string) *api.Result {
	cluster := d.img.Cluster()
	if cluster.ID != "" && cluster.ID != clusterID {
		return api.Refuse(api.InconsistentClusterID, "the store holds cluster %q, not %q", cluster.ID, clusterID)
	}

	cluster.ID = clusterID
	d.batch.SetCluster(cluster)
	return nil
}

// Settle deals with what an earlier controller left half done. It finishes one broker's pending operation,
// or, if there is none, removes all hidden partitions. Call it until it writes nothing.
// On an image with nothing half done it scans no partition.
func (d *Decision) Settle() {
	for _, b := range d.img.Brokers() {
		if b.Pending != metadata.Settled {
			d.carryOut(b)
			return
		}
	}

	var pending []metadata.TopicRecord
	for _, t := range d.img.PendingTopics() {
		pending = append(pending, t.TopicRecord)
	}
	d.dropHidden(pending)
}
