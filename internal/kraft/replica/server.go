package replica

import (
	"bytes"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/wire"
)

const (
	// maxRequestBytes is ample, since records travel only in replies.
	maxRequestBytes = 16 << 10
	// maxFetchWait is the longest that a fetch is held, whatever the fetcher allows.
	maxFetchWait = time.Minute
)

// A pendingRequest has been given to the node, and waits for the node's answer.
type pendingRequest struct {
	answer   chan kraft.Answer
	maxBytes int
}

// serve answers other voters and observers until the replica stops.
func (r *Replica) serve() {
	server := wire.Server{
		Offers: []kmsg.ApiVersionsResponseApiKey{
			wire.Offer(kmsg.Fetch, 15),
			wire.Offer(kmsg.Vote, 0),
			wire.Offer(kmsg.BeginQuorumEpoch, 0),
			wire.Offer(kmsg.EndQuorumEpoch, 0),
			wire.Offer(kmsg.FetchSnapshot, 0),
			wire.Offer(kmsg.DescribeQuorum, 0),
		},
		MaxRequest: maxRequestBytes,
		Handle:     r.handle,
		Failed:     func(err error) { r.opts.Log.Debug("ended a connection to the voter", "err", err) },
	}
	err := server.Serve(r.lifetime, r.opts.Listener)
	r.stop(err)
}

func (r *Replica) handle(sent kmsg.Request, body []byte) (kmsg.Response, error) {
	if err := sent.ReadFrom(body); err != nil {
		return nil, err
	}
	if sent.Key() == kmsg.DescribeQuorum.Int16() {
		return r.describeQuorum()
	}

	req, envelope := wire.DecodeRequest(sent)
	logID, err := r.requiredLogID()
	if err != nil {
		return nil, err
	}
	if refusal := r.validate(req, envelope, logID); refusal != nil {
		return wire.Refusal(sent, refusal.Code), nil
	}

	a, err := r.askNode(req, envelope.MaxBytes)
	if err != nil {
		return nil, err
	}
	// The node may have become the leader meanwhile, and a leader always sends its log id.
	if a.Reply.Code == kraft.OK && a.Reply.Leader == r.opts.ID {
		logID, err = r.opts.LogIdentity.Lead(uint64(a.Reply.Epoch))
		if err != nil {
			return nil, err
		}
	}
	return wire.EncodeAnswer(a, logID), nil
}

// requiredLogID returns the log id that a request must have if it has any. It returns nil if any id will do.
func (r *Replica) requiredLogID() ([]byte, error) {
	current, _ := r.Role.Get()
	if current.Role == kraft.Leader {
		return r.opts.LogIdentity.Lead(uint64(current.Epoch))
	}
	return r.opts.LogIdentity.FinalID(), nil
}

// validate returns the error for a request that is not meant for this voter's log, or nil.
func (r *Replica) validate(req kraft.Request, envelope wire.Envelope, logID []byte) *kerr.Error {
	otherCluster := envelope.ClusterID != nil && *envelope.ClusterID != r.opts.ClusterID
	otherLog := logID != nil && envelope.LogID != nil && !bytes.Equal(logID, envelope.LogID)
	switch {
	case otherCluster || otherLog:
		return kerr.InconsistentClusterID
	case req.Kind == "":
		return kerr.InvalidRequest
	case req.To != kraft.Nobody && req.To != r.opts.ID:
		return kerr.InvalidVoterKey
	}
	return nil
}

// askNode gives a request to the node, and waits for the answer.
func (r *Replica) askNode(req kraft.Request, maxBytes int32) (kraft.Answer, error) {
	req.Wait = min(req.Wait, maxFetchWait)
	pending := pendingRequest{
		answer:   make(chan kraft.Answer, 1),
		maxBytes: int(min(max(maxBytes, 1), wire.MaxFetch)),
	}
	err := r.Do(r.lifetime, func(n *kraft.Node) {
		r.lastTag++
		req.Tag = r.lastTag
		r.pending[req.Tag] = pending
		n.HandleRequest(req)
	})
	if err != nil {
		return kraft.Answer{}, err
	}

	select {
	case a := <-pending.answer:
		return a, nil
	case <-r.lifetime.Done():
		return kraft.Answer{}, context.Cause(r.lifetime)
	}
}

func (r *Replica) describeQuorum() (kmsg.Response, error) {
	var status kraft.Status
	var voters []kraft.Progress
	err := r.Do(r.lifetime, func(n *kraft.Node) {
		status = n.Status()
		voters = n.Progress()
	})
	if err != nil {
		return nil, err
	}

	partition := kmsg.DescribeQuorumResponseTopicPartition{LeaderID: status.Leader, LeaderEpoch: status.Epoch}
	if status.Role != kraft.Leader {
		partition.ErrorCode = int16(kraft.NotLeader)
	}
	for _, voter := range voters {
		if voter.ID == r.opts.ID {
			partition.HighWatermark = voter.HighWatermark
		}
		state := kmsg.NewDescribeQuorumResponseTopicPartitionReplicaState()
		state.ReplicaID = voter.ID
		state.LogEndOffset = voter.End
		partition.CurrentVoters = append(partition.CurrentVoters, state)
	}
	topic := kmsg.DescribeQuorumResponseTopic{Topic: wire.MetadataTopic}
	topic.Partitions = append(topic.Partitions, partition)
	return &kmsg.DescribeQuorumResponse{Topics: []kmsg.DescribeQuorumResponseTopic{topic}}, nil
}
