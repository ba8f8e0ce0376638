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
	maxWait         = time.Minute
)

// An asker waits for the node's answer.
type asker struct {
	answer   chan kraft.Answer
	maxBytes int
}

func (r *Replica) server() wire.Server {
	return wire.Server{
		Offers: []kmsg.ApiVersionsResponseApiKey{
			wire.Offer(kmsg.Fetch, 15), wire.Offer(kmsg.Vote, 0), wire.Offer(kmsg.BeginQuorumEpoch, 0), wire.Offer(kmsg.EndQuorumEpoch, 0),
			wire.Offer(kmsg.FetchSnapshot, 0), wire.Offer(kmsg.DescribeQuorum, 0),
		},
		MaxRequest: maxRequestBytes, Handle: r.handle,
		Failed: func(err error) { r.opts.Log.Debug("ended a connection to the voter", "err", err) },
	}
}

func (r *Replica) settled() []byte {
	if r.opts.History == nil {
		return nil
	}
	return r.opts.History.Settled()
}

func (r *Replica) handle(sent kmsg.Request, body []byte) (kmsg.Response, error) {
	if err := sent.ReadFrom(body); err != nil {
		return nil, err
	}
	if sent.Key() == kmsg.DescribeQuorum.Int16() {
		return r.describe()
	}
	req, envelope := wire.DecodeRequest(sent)
	ours, err := r.history()
	switch {
	case err != nil:
		return nil, err
	case envelope.ClusterID != nil && *envelope.ClusterID != r.opts.ClusterID, ours != nil && envelope.History != nil && !bytes.Equal(ours, envelope.History):
		return wire.Refusal(sent, kerr.InconsistentClusterID.Code), nil
	case req.Kind == "":
		return wire.Refusal(sent, kerr.InvalidRequest.Code), nil
	case req.To != kraft.Nobody && req.To != r.opts.ID:
		return wire.Refusal(sent, kerr.InvalidVoterKey.Code), nil
	}
	me := asker{make(chan kraft.Answer, 1), int(min(max(envelope.MaxBytes, 1), wire.MaxFetch))}
	err = r.Do(r.life, func(n *kraft.Node) {
		r.tags++
		req.Tag, req.Wait, r.waiting[r.tags] = r.tags, min(req.Wait, maxWait), me
		n.Receive(req)
	})
	if err != nil {
		return nil, err
	}
	select {
	case a := <-me.answer:
		if r.opts.History != nil && a.Reply.Code == kraft.OK && a.Reply.Leader == r.opts.ID {
			ours, err = r.opts.History.Lead(uint64(a.Reply.Epoch))
		}
		return wire.EncodeAnswer(a, ours), err
	case <-r.life.Done():
		return nil, context.Cause(r.life)
	}
}

// history returns the id that a request must have, if it has one.
func (r *Replica) history() ([]byte, error) {
	if s, _ := r.Standing.Get(); s.Role == kraft.Leader && r.opts.History != nil {
		return r.opts.History.Lead(uint64(s.Epoch))
	}
	return r.settled(), nil
}

func (r *Replica) describe() (kmsg.Response, error) {
	p := kmsg.DescribeQuorumResponseTopicPartition{ErrorCode: int16(kraft.NotLeader)}
	err := r.Do(r.life, func(n *kraft.Node) {
		p.LeaderID, p.LeaderEpoch = n.Status().Leader, n.Status().Epoch
		for _, voter := range n.Progress() {
			if voter.ID == r.opts.ID {
				p.ErrorCode, p.HighWatermark = 0, voter.HighWatermark
			}
			state := kmsg.NewDescribeQuorumResponseTopicPartitionReplicaState()
			state.ReplicaID, state.LogEndOffset = voter.ID, voter.End
			p.CurrentVoters = append(p.CurrentVoters, state)
		}
	})
	return &kmsg.DescribeQuorumResponse{Topics: []kmsg.DescribeQuorumResponseTopic{
		{Topic: wire.MetadataTopic, Partitions: []kmsg.DescribeQuorumResponseTopicPartition{p}},
	}}, err
}

// A lane is the one connection to another voter.
type lane struct {
	*Replica
	to   int32
	conn *wire.Conn
}

// talk also connects while it has nothing to send, so that no election waits for a handshake.
func (r *Replica) talk(to int32, requests <-chan kraft.Request) {
	l := &lane{Replica: r, to: to}
	defer l.hangUp()
	for idle := time.NewTicker(r.opts.FetchTimeout / 4); ; {
		select {
		case req := <-requests:
			reply, err := l.exchange(req)
			_ = r.Do(r.life, func(n *kraft.Node) {
				if err != nil {
					n.Failed(req)
				} else {
					n.Answered(req, reply)
				}
			})
		case <-idle.C:
			_ = l.connect(r.opts.ElectionTimeout)
		case <-r.life.Done():
			return
		}
	}
}

func (l *lane) connect(limit time.Duration) error {
	if l.conn != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(l.life, limit)
	defer cancel()
	socket, err := l.opts.Dial(ctx, l.to)
	if err == nil {
		l.conn, err = wire.Greet(ctx, socket)
	}
	return err
}

func (l *lane) hangUp() {
	if l.conn != nil {
		l.conn.Close()
		l.conn = nil
	}
}

func (l *lane) exchange(req kraft.Request) (kraft.Reply, error) {
	ctx, cancel := context.WithTimeout(l.life, l.opts.RequestTimeout+req.Wait)
	defer cancel()
	old := l.conn != nil
	if err := l.connect(l.opts.RequestTimeout); err != nil {
		return kraft.Reply{}, err
	}
	reply, history, err := l.conn.Exchange(ctx, req, wire.Envelope{ClusterID: &l.opts.ClusterID, History: l.settled(), MaxBytes: l.opts.FetchBytes})
	if err != nil {
		// The voter may have restarted while the connection was idle.
		if l.hangUp(); old && wire.Transient(err) && ctx.Err() == nil {
			return l.exchange(req)
		}
		l.opts.Log.Debug("a request to a voter failed", "request", req.Kind, "voter", l.to, "err", err)
		return reply, err
	}
	if l.opts.History != nil && reply.Code == kraft.OK {
		err = l.opts.History.Follow(uint64(req.Epoch), history)
	}
	return reply, err
}
