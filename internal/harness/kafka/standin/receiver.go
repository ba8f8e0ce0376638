package standin

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

// A receiver builds a broker's image from what a controller on ZooKeeper sends. The broker's mutex guards it.
//
// There is no log, so the image's Next is the number of times that its partitions have been written,
// and its Epoch is the controller's.
type receiver struct {
	broker *broker
	// traced has what was last traced of each broker.
	traced map[int32]trace.Cause
	// untracedBytes counts those received since the last traced update.
	untracedBytes int
	// registration is the broker epoch that the last update was addressed to.
	registration int64
}

func newReceiver(b *broker) *receiver {
	return &receiver{broker: b, traced: map[int32]trace.Cause{}}
}

func (r *receiver) handle(req kmsg.Request, body []byte) (kmsg.Response, error) {
	update, isUpdate := req.(*kmsg.UpdateMetadataRequest)
	if isUpdate {
		if err := update.ReadFrom(body); err != nil {
			return nil, err
		}
	}

	r.broker.mu.Lock()
	defer r.broker.mu.Unlock()
	r.untracedBytes += len(body)

	switch {
	case !isUpdate:
		// The other requests are about message logs, and an update follows with the same news.
		return req.ResponseKind(), nil
	case update.ControllerEpoch < r.broker.image.Epoch:
		return refusal(update, kerr.StaleControllerEpoch), nil
	case update.BrokerEpoch < r.registration:
		return refusal(update, kerr.StaleBrokerEpoch), nil
	case r.overtaken(update):
		return req.ResponseKind(), nil
	}

	r.broker.quorum.Learn(wire.Leader{ID: update.ControllerID, Epoch: update.ControllerEpoch})
	if err := r.apply(update); err != nil {
		return nil, err
	}
	r.traceUpdate()
	return req.ResponseKind(), nil
}

func refusal(update *kmsg.UpdateMetadataRequest, reason *kerr.Error) kmsg.Response {
	return &kmsg.UpdateMetadataResponse{Version: update.Version, ErrorCode: reason.Code}
}

// startsAfresh says whether an update is from a new controller, or for a new registration. All is then sent again.
func (r *receiver) startsAfresh(update *kmsg.UpdateMetadataRequest) bool {
	return update.ControllerEpoch > r.broker.image.Epoch || update.BrokerEpoch > r.registration
}

// overtaken finds an update that TCP has delivered late, on a connection that the controller gave up during a cut.
func (r *receiver) overtaken(update *kmsg.UpdateMetadataRequest) bool {
	if r.startsAfresh(update) {
		return false
	}
	for _, states := range update.TopicStates {
		topic := r.broker.image.Topics[states.TopicID]
		for _, s := range states.PartitionStates {
			if topic != nil && int(s.Partition) < topic.Len() && s.ZKVersion < topic.Partition(s.Partition).Epoch {
				return true
			}
		}
	}
	return false
}

func (r *receiver) apply(update *kmsg.UpdateMetadataRequest) error {
	im := &r.broker.image
	if r.startsAfresh(update) {
		*im = metalog.Image{Epoch: update.ControllerEpoch, Topics: map[[16]byte]*metalog.Topic{}}
		r.registration = update.BrokerEpoch
	}

	live := map[int32]metalog.Broker{}
	for _, b := range update.LiveBrokers {
		if _, isController := r.broker.config.Voters[b.ID]; !isController {
			live[b.ID] = im.Brokers[b.ID]
		}
	}
	im.Brokers = live

	for _, states := range update.TopicStates {
		topic := im.Topics[states.TopicID]
		if topic == nil {
			topic = &metalog.Topic{Name: states.Topic, ID: states.TopicID}
			im.Topics[topic.ID] = topic
		}
		for i := range states.PartitionStates {
			if err := setPartition(im, topic, &states.PartitionStates[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func setPartition(im *metalog.Image, topic *metalog.Topic, s *kmsg.UpdateMetadataRequestTopicPartition) error {
	// A znode's version counts its writes after the first.
	im.Next += int64(s.ZKVersion) + 1

	known := int(s.Partition) < topic.Len() && len(topic.Partition(s.Partition).ISR) > 0
	if known {
		old := topic.Partition(s.Partition)
		im.Next -= int64(old.Epoch) + 1
		// The controller lists a broker that is shutting down as live, but would refuse to have it back in an ISR.
		for _, id := range old.ISR {
			if _, live := im.Brokers[id]; live && !slices.Contains(s.ISR, id) {
				im.Brokers[id] = metalog.Broker{Draining: true}
			}
		}
	}

	return topic.Set(s.Partition, metalog.Partition{
		Leader:      s.Leader,
		LeaderEpoch: s.LeaderEpoch,
		Epoch:       s.ZKVersion,
		Replicas:    s.Replicas,
		ISR:         s.ISR,
	})
}

// traceUpdate traces an update once the image is whole, and then each broker that has come or gone.
func (r *receiver) traceUpdate() {
	b := r.broker
	at := clock.Now()
	tally := b.image.Tally()
	if tally.Known < b.config.Partitions {
		return
	}
	position := backend.Position{Epoch: int64(b.image.Epoch), Seq: b.image.Next}
	state := trace.Event{
		At:              at,
		Epoch:           position.Epoch,
		Position:        position,
		Offline:         tally.Offline,
		UnderReplicated: tally.UnderReplicated,
	}

	applied := state
	applied.Kind = trace.Applied
	applied.Bytes = r.untracedBytes
	applied.Leaders = b.tracedLeaders.Changes(maps.All(tally.Led))
	b.trace.Write(applied)
	r.untracedBytes = 0
	b.changes++
	b.next.Set(b.image.Next)

	r.traceBrokers(state, tally)
}

func (r *receiver) traceBrokers(state trace.Event, tally metalog.Tally) {
	im := &r.broker.image
	// A broker that has never been listed counts as gone, so that its first listing is traced as its return.
	for id := range im.Brokers {
		if _, known := r.traced[id]; !known {
			r.traced[id] = trace.Expire
		}
	}

	for id, before := range r.traced {
		cause, complete := lastChange(im, tally, id)
		if !complete || cause == before {
			continue
		}
		r.traced[id] = cause

		learned := state
		learned.Kind = trace.Learned
		learned.Broker = id
		learned.Cause = cause
		r.broker.trace.Write(learned)
		wait.Nudge(r.broker.peerChanged)
	}
}

// lastChange says what has happened to a broker, and whether the controller has sent all that follows from it.
// A broker has gone only once it has left every ISR that it shares, which the controller's last wave brings.
func lastChange(im *metalog.Image, tally metalog.Tally, id int32) (cause trace.Cause, complete bool) {
	b, live := im.Brokers[id]
	leftISRs := tally.Shared[id] == 0
	switch {
	case live && !b.Draining:
		return trace.Unfence, true
	case live:
		return trace.Drain, leftISRs
	default:
		return trace.Expire, leftISRs && tally.Led[id] == 0
	}
}
