package wire

import "github.com/twmb/franz-go/pkg/kmsg"

// MetadataTopic is the name of the metadata log.
const MetadataTopic = "__cluster_metadata"

// MaxFetch is the size of Kafka's largest metadata batch.
const MaxFetch = 8 << 20

// logIDTag is the tagged field that carries a log id. It is kctl's own, and Kafka skips it.
const logIDTag = 10_000

func metadataTopicID() [16]byte { return [16]byte{15: 1} }

// An Envelope is what a request says beside the fields of a kraft.Request.
type Envelope struct {
	// ClusterID is nil if the sender does not name its cluster.
	ClusterID *string
	// LogID tells apart logs that were begun separately under one cluster id. Only kctl's voters send one.
	LogID []byte
	// MaxBytes bounds the reply to a fetch. A first batch that is larger is sent all the same.
	MaxBytes int32
}

func encodeLogID(id []byte) kmsg.Tags {
	var tags kmsg.Tags
	if id != nil {
		tags.Set(logIDTag, id)
	}
	return tags
}

func decodeLogID(tags *kmsg.Tags) []byte {
	var id []byte
	tags.Each(func(tag uint32, value []byte) {
		if tag == logIDTag {
			id = value
		}
	})
	return id
}
