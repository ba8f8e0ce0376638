package rules

import (
	"slices"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// anySize allows the partitions of an assignment to differ in their number of replicas.
const anySize = -1

// checkAssignment tests the explicit replica lists of new partitions, each of which must have size replicas.
func (d *Decision) checkAssignment(assignment *api.Assignment, size int) *api.Result {
	if !assignment.Valid() {
		return api.Refuse(api.InvalidRequest, "the assignment's sizes do not match its brokers")
	}
	for _, replicas := range assignment.All() {
		if refusal := CheckReplicas(d.img, replicas); refusal != nil {
			return refusal
		}
		if size != anySize && len(replicas) != size {
			return api.Refuse(api.InvalidReplicaAssignment,
				"every partition needs %d replicas, and %v has %d", size, replicas, len(replicas))
		}
		if !slices.ContainsFunc(replicas, d.img.Active) {
			return api.Refuse(api.InvalidReplicaAssignment, "none of the brokers %v is active", replicas)
		}
	}
	return nil
}

// CheckReplicas tests one explicit replica list.
func CheckReplicas(img *metadata.Image, replicas []metadata.BrokerID) *api.Result {
	if len(replicas) == 0 || len(replicas) > metadata.MaxReplicas {
		return api.Refuse(api.InvalidReplicaAssignment,
			"a partition needs 1 to %d replicas, not %d", metadata.MaxReplicas, len(replicas))
	}
	for place, id := range replicas {
		if !img.Registered(id) {
			return api.Refuse(api.InvalidReplicaAssignment, "broker %d is not registered", id)
		}
		if slices.Contains(replicas[:place], id) {
			return api.Refuse(api.InvalidReplicaAssignment, "broker %d is named twice for one partition", id)
		}
	}
	return nil
}
