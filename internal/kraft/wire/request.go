package wire

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/kraft"
)

// encodeRequest returns a request in Kafka's form, without a version.
// Kafka's requests have room for many topics and partitions, and these name only the metadata log's one partition.
func encodeRequest(r kraft.Request, e Envelope) kmsg.Request {
	switch r.Kind {
	case kraft.Vote:
		return encodeVote(r, e)
	case kraft.BeginEpoch:
		return encodeBeginEpoch(r, e)
	case kraft.EndEpoch:
		return encodeEndEpoch(r, e)
	case kraft.FetchSnapshot:
		return encodeFetchSnapshot(r, e)
	default:
		return encodeFetch(r, e)
	}
}

// DecodeRequest returns a request without a Kind if req is not about the metadata log's one partition.
func DecodeRequest(req kmsg.Request) (kraft.Request, Envelope) {
	switch req := req.(type) {
	case *kmsg.VoteRequest:
		return decodeVote(req)
	case *kmsg.BeginQuorumEpochRequest:
		return decodeBeginEpoch(req)
	case *kmsg.EndQuorumEpochRequest:
		return decodeEndEpoch(req)
	case *kmsg.FetchRequest:
		return decodeFetch(req)
	case *kmsg.FetchSnapshotRequest:
		return decodeFetchSnapshot(req)
	}
	return kraft.Request{}, Envelope{}
}

func encodeVote(r kraft.Request, e Envelope) kmsg.Request {
	topic := kmsg.VoteRequestTopic{Topic: MetadataTopic}
	topic.Partitions = []kmsg.VoteRequestTopicPartition{{
		CandidateEpoch:  r.Epoch,
		CandidateID:     r.From,
		LastOffsetEpoch: r.Last.Epoch,
		LastOffset:      r.Last.Offset,
		PreVote:         r.PreVote,
	}}
	return &kmsg.VoteRequest{
		ClusterID:   e.ClusterID,
		VoterID:     r.To,
		Topics:      []kmsg.VoteRequestTopic{topic},
		UnknownTags: encodeLogID(e.LogID),
	}
}

func decodeVote(req *kmsg.VoteRequest) (kraft.Request, Envelope) {
	e := Envelope{ClusterID: req.ClusterID, LogID: decodeLogID(&req.UnknownTags)}
	if len(req.Topics) != 1 || req.Topics[0].Topic != MetadataTopic || len(req.Topics[0].Partitions) != 1 {
		return kraft.Request{}, e
	}
	p := req.Topics[0].Partitions[0]
	return kraft.Request{
		Kind:    kraft.Vote,
		From:    p.CandidateID,
		To:      req.VoterID,
		Epoch:   p.CandidateEpoch,
		Last:    kraft.Point{Epoch: p.LastOffsetEpoch, Offset: p.LastOffset},
		PreVote: p.PreVote,
	}, e
}

func encodeBeginEpoch(r kraft.Request, e Envelope) kmsg.Request {
	topic := kmsg.BeginQuorumEpochRequestTopic{Topic: MetadataTopic}
	topic.Partitions = []kmsg.BeginQuorumEpochRequestTopicPartition{{LeaderID: r.From, LeaderEpoch: r.Epoch}}
	return &kmsg.BeginQuorumEpochRequest{
		ClusterID:   e.ClusterID,
		VoterID:     r.To,
		Topics:      []kmsg.BeginQuorumEpochRequestTopic{topic},
		UnknownTags: encodeLogID(e.LogID),
	}
}

func decodeBeginEpoch(req *kmsg.BeginQuorumEpochRequest) (kraft.Request, Envelope) {
	e := Envelope{ClusterID: req.ClusterID, LogID: decodeLogID(&req.UnknownTags)}
	if len(req.Topics) != 1 || req.Topics[0].Topic != MetadataTopic || len(req.Topics[0].Partitions) != 1 {
		return kraft.Request{}, e
	}
	p := req.Topics[0].Partitions[0]
	return kraft.Request{Kind: kraft.BeginEpoch, From: p.LeaderID, To: req.VoterID, Epoch: p.LeaderEpoch}, e
}

func encodeEndEpoch(r kraft.Request, e Envelope) kmsg.Request {
	// Version 0 sends PreferredSuccessors, and later versions send PreferredCandidates.
	p := kmsg.EndQuorumEpochRequestTopicPartition{
		LeaderID:            r.From,
		LeaderEpoch:         r.Epoch,
		PreferredSuccessors: r.Successors,
	}
	for _, id := range r.Successors {
		candidate := kmsg.EndQuorumEpochRequestTopicPartitionPreferredCandidate{CandidateID: id}
		p.PreferredCandidates = append(p.PreferredCandidates, candidate)
	}
	topic := kmsg.EndQuorumEpochRequestTopic{Topic: MetadataTopic}
	topic.Partitions = []kmsg.EndQuorumEpochRequestTopicPartition{p}
	return &kmsg.EndQuorumEpochRequest{
		ClusterID:   e.ClusterID,
		Topics:      []kmsg.EndQuorumEpochRequestTopic{topic},
		UnknownTags: encodeLogID(e.LogID),
	}
}

func decodeEndEpoch(req *kmsg.EndQuorumEpochRequest) (kraft.Request, Envelope) {
	e := Envelope{ClusterID: req.ClusterID, LogID: decodeLogID(&req.UnknownTags)}
	if len(req.Topics) != 1 || req.Topics[0].Topic != MetadataTopic || len(req.Topics[0].Partitions) != 1 {
		return kraft.Request{}, e
	}
	p := req.Topics[0].Partitions[0]
	successors := p.PreferredSuccessors
	for _, c := range p.PreferredCandidates {
		successors = append(successors, c.CandidateID)
	}
	return kraft.Request{
		Kind:       kraft.EndEpoch,
		From:       p.LeaderID,
		To:         Nobody,
		Epoch:      p.LeaderEpoch,
		Successors: successors,
	}, e
}

func encodeFetch(r kraft.Request, e Envelope) kmsg.Request {
	p := kmsg.NewFetchRequestTopicPartition()
	p.CurrentLeaderEpoch = r.Epoch
	p.FetchOffset = r.Last.Offset
	p.LastFetchedEpoch = r.Last.Epoch
	p.HighWatermark = r.HighWatermark
	p.PartitionMaxBytes = e.MaxBytes

	req := kmsg.NewPtrFetchRequest()
	req.ClusterID = e.ClusterID
	req.ReplicaState.ID = r.From
	req.MaxWaitMillis = int32(r.Wait.Milliseconds())
	req.MaxBytes = e.MaxBytes
	req.Topics = []kmsg.FetchRequestTopic{{TopicID: metadataTopicID(), Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	req.UnknownTags = encodeLogID(e.LogID)
	return req
}

func decodeFetch(req *kmsg.FetchRequest) (kraft.Request, Envelope) {
	e := Envelope{ClusterID: req.ClusterID, LogID: decodeLogID(&req.UnknownTags), MaxBytes: req.MaxBytes}
	if len(req.Topics) != 1 || req.Topics[0].TopicID != metadataTopicID() || len(req.Topics[0].Partitions) != 1 {
		return kraft.Request{}, e
	}
	p := req.Topics[0].Partitions[0]
	return kraft.Request{
		Kind:          kraft.Fetch,
		From:          req.ReplicaState.ID,
		To:            Nobody,
		Epoch:         p.CurrentLeaderEpoch,
		Last:          kraft.Point{Epoch: p.LastFetchedEpoch, Offset: p.FetchOffset},
		HighWatermark: p.HighWatermark,
		Wait:          time.Duration(req.MaxWaitMillis) * time.Millisecond,
	}, e
}

func encodeFetchSnapshot(r kraft.Request, e Envelope) kmsg.Request {
	p := kmsg.FetchSnapshotRequestTopicPartition{CurrentLeaderEpoch: r.Epoch, Position: r.Position}
	p.SnapshotID.Epoch = r.Last.Epoch
	p.SnapshotID.EndOffset = r.Last.Offset
	topic := kmsg.FetchSnapshotRequestTopic{Topic: MetadataTopic}
	topic.Partitions = []kmsg.FetchSnapshotRequestTopicPartition{p}
	return &kmsg.FetchSnapshotRequest{
		ClusterID:   e.ClusterID,
		ReplicaID:   r.From,
		MaxBytes:    e.MaxBytes,
		Topics:      []kmsg.FetchSnapshotRequestTopic{topic},
		UnknownTags: encodeLogID(e.LogID),
	}
}

func decodeFetchSnapshot(req *kmsg.FetchSnapshotRequest) (kraft.Request, Envelope) {
	e := Envelope{ClusterID: req.ClusterID, LogID: decodeLogID(&req.UnknownTags), MaxBytes: req.MaxBytes}
	if len(req.Topics) != 1 || req.Topics[0].Topic != MetadataTopic || len(req.Topics[0].Partitions) != 1 {
		return kraft.Request{}, e
	}
	p := req.Topics[0].Partitions[0]
	return kraft.Request{
		Kind:     kraft.FetchSnapshot,
		From:     req.ReplicaID,
		To:       Nobody,
		Epoch:    p.CurrentLeaderEpoch,
		Last:     kraft.Point{Epoch: p.SnapshotID.Epoch, Offset: p.SnapshotID.EndOffset},
		Position: p.Position,
	}, e
}
