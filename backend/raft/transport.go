package raft

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/internal/admission"
)

// A transport is the library's network transport with four additions.
//
// It rides out a voter's restart. After failed requests the library backs off for up to 10 s, which a voter that
// returns would have to wait out. So a leader's request is repeated until the voter answers or the term ends.
//
// It sends and checks the log id. The id travels in a request's Leader field, which the library has
// replaced with the header's Addr, and does not read while that is set.
//
// It applies the rules of admission. The library never sees a request that the voter must not act on (filter.go).
//
// It falls silent while the leader's disk is stalled (stall.go).
type transport struct {
	*hraft.NetworkTransport
	transportOptions
	accepted chan hraft.RPC
	acks     followerAcks
}

type transportOptions struct {
	network   *quorum.Network
	identity  *quorum.LogIdentity
	admission func() admission.State
	leads     func(term uint64) bool // says whether this voter leads the term now
	stalled   func() bool
	log       hclog.Logger
}

// The library turns pre-vote off unless its transport implements this interface.
var _ hraft.WithPreVote = (*transport)(nil)

func newTransport(opts transportOptions) *transport {
	stream := streamLayer{Listener: opts.network.Listener(quorum.ServiceRaft), network: opts.network}
	t := &transport{
		NetworkTransport: hraft.NewNetworkTransportWithConfig(transportConfig(stream, opts.log)),
		transportOptions: opts,
		accepted:         make(chan hraft.RPC),
		acks:             followerAcks{latest: map[hraft.ServerID]ack{}},
	}
	opts.network.Go(t.filterRequests)
	return t
}

func transportConfig(stream hraft.StreamLayer, log hclog.Logger) *hraft.NetworkTransportConfig {
	return &hraft.NetworkTransportConfig{
		Stream:                  stream,
		Logger:                  log,
		MaxPool:                 poolSize,
		MaxRPCsInFlight:         maxRPCsInFlight,
		Timeout:                 rpcTimeout,
		MsgpackUseNewTimeFormat: true,
	}
}

// A streamLayer gives the library its connections from the voter's network. A raft address is a voter's id.
type streamLayer struct {
	net.Listener
	network *quorum.Network
}

func (s streamLayer) Dial(addr hraft.ServerAddress, _ time.Duration) (net.Conn, error) {
	id, err := strconv.ParseInt(string(addr), 10, 32)
	if err != nil {
		return nil, err
	}
	return s.network.Dial(s.network.Context(), int32(id), quorum.ServiceRaft)
}

func (t *transport) AppendEntries(
	id hraft.ServerID, addr hraft.ServerAddress, req *hraft.AppendEntriesRequest, resp *hraft.AppendEntriesResponse,
) error {
	logID, err := t.identity.Lead(req.Term)
	if err != nil {
		return err
	}
	req.Leader = logID //nolint:staticcheck // The deprecated field carries the log id.

	for {
		if err := t.awaitDisk(req.Term); err != nil {
			return err
		}
		sentAt := time.Now()
		err := retryStaleConns(func() error { return t.NetworkTransport.AppendEntries(id, addr, req, resp) })
		if err == nil {
			if resp.Term == req.Term {
				t.acks.record(id, ack{term: req.Term, sentAt: sentAt})
			}
			return nil
		}
		if !t.waitToRetry(req.Term) {
			return err
		}
	}
}

func (t *transport) InstallSnapshot(
	id hraft.ServerID, addr hraft.ServerAddress, req *hraft.InstallSnapshotRequest, resp *hraft.InstallSnapshotResponse,
	data io.Reader,
) error {
	logID, err := t.identity.Lead(req.Term)
	if err != nil {
		return err
	}
	req.Leader = logID

	unread := &io.LimitedReader{R: data, N: req.Size}
	for {
		if err := t.awaitDisk(req.Term); err != nil {
			return err
		}
		err := t.NetworkTransport.InstallSnapshot(id, addr, req, resp, unread)
		if err == nil {
			return nil
		}
		// The data cannot be read twice, so the request can be repeated only if none of it has been sent.
		if unread.N < req.Size || !t.waitToRetry(req.Term) {
			return err
		}
	}
}

// RequestPreVote asks nobody if this voter may not vote for itself. The empty response then counts as a refusal.
func (t *transport) RequestPreVote(
	id hraft.ServerID, addr hraft.ServerAddress, req *hraft.RequestPreVoteRequest, resp *hraft.RequestPreVoteResponse,
) error {
	if !t.mayVote(req.Term, req.LastLogTerm, req.LastLogIndex) {
		return nil
	}
	return retryStaleConns(func() error { return t.NetworkTransport.RequestPreVote(id, addr, req, resp) })
}

// RequestVote asks nobody if this voter may not vote for itself. The empty response then counts as a refusal.
func (t *transport) RequestVote(
	id hraft.ServerID, addr hraft.ServerAddress, req *hraft.RequestVoteRequest, resp *hraft.RequestVoteResponse,
) error {
	if !t.mayVote(req.Term, req.LastLogTerm, req.LastLogIndex) {
		return nil
	}
	return retryStaleConns(func() error { return t.NetworkTransport.RequestVote(id, addr, req, resp) })
}

func (t *transport) TimeoutNow(
	id hraft.ServerID, addr hraft.ServerAddress, req *hraft.TimeoutNowRequest, resp *hraft.TimeoutNowResponse,
) error {
	return retryStaleConns(func() error { return t.NetworkTransport.TimeoutNow(id, addr, req, resp) })
}

// announceCommit tells a follower that an entry of this leader's term is committed. It makes one attempt.
// A follower that lacks the entry, or cannot be reached, hears from the library after commitTimeout.
func (t *transport) announceCommit(follower hraft.ServerID, term, index uint64) {
	logID, err := t.identity.Lead(term)
	if err != nil || t.stalled() {
		return
	}
	self := t.LocalAddr()
	req := &hraft.AppendEntriesRequest{
		RPCHeader: hraft.RPCHeader{
			ProtocolVersion: hraft.ProtocolVersionMax,
			ID:              []byte(self),
			Addr:            t.EncodePeer(hraft.ServerID(self), self),
		},
		Term:              term,
		PrevLogEntry:      index,
		PrevLogTerm:       term,
		LeaderCommitIndex: index,
	}
	req.Leader = logID //nolint:staticcheck // The deprecated field carries the log id.
	_ = t.NetworkTransport.AppendEntries(follower, hraft.ServerAddress(follower), req, &hraft.AppendEntriesResponse{})
}

// startElection makes this voter a candidate at once, even if it leads, by sending itself a TimeoutNow.
func (t *transport) startElection() error {
	self := t.LocalAddr()
	req := &hraft.TimeoutNowRequest{RPCHeader: hraft.RPCHeader{ProtocolVersion: hraft.ProtocolVersionMax}}
	return t.NetworkTransport.TimeoutNow(hraft.ServerID(self), self, req, &hraft.TimeoutNowResponse{})
}

// awaitDisk holds back a leader's request while its disk is stalled. Any request would reset the follower's timer.
func (t *transport) awaitDisk(term uint64) error {
	for t.stalled() {
		if !t.waitToRetry(term) {
			return errors.New("the disk is stalled")
		}
	}
	return nil
}

// waitToRetry pauses before another attempt at a leader's request, and says whether one is still wanted.
func (t *transport) waitToRetry(term uint64) bool {
	return t.network.WaitToRedial() && t.leads(term)
}

// retryStaleConns repeats a call that may have used a pooled connection to a voter that has since restarted.
// A vote that was lost in that way would cost a whole election timeout.
func retryStaleConns(call func() error) error {
	err := call()
	for range poolSize {
		if err == nil || isUnreachable(err) {
			break
		}
		err = call()
	}
	return err
}

// isUnreachable says that a dial failed or a request timed out, which another connection would not cure.
func isUnreachable(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return true
	}
	return errors.Is(err, syscall.ETIMEDOUT) ||
		errors.Is(err, os.ErrDeadlineExceeded) ||
		errors.Is(err, context.DeadlineExceeded)
}
