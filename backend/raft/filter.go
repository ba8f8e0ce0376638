package raft

import (
	"errors"

	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/internal/admission"
)

var errNotAdmitted = errors.New("the voter's directory is new, and it may not do that yet")

// Consumer gives the library the incoming requests that have passed the filter.
func (t *transport) Consumer() <-chan hraft.RPC { return t.accepted }

// SetHeartbeatHandler filters heartbeats too, which reach the library by a path of their own.
func (t *transport) SetHeartbeatHandler(handle func(hraft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(func(rpc hraft.RPC) {
		if t.filter(rpc) {
			handle(rpc)
		}
	})
}

// filterRequests feeds the Consumer's channel until the network is closed.
func (t *transport) filterRequests() {
	closed := t.network.Context().Done()
	for {
		var rpc hraft.RPC
		select {
		case rpc = <-t.NetworkTransport.Consumer():
		case <-closed:
			return
		}
		if !t.filter(rpc) {
			continue
		}
		select {
		case t.accepted <- rpc:
		case <-closed:
		}
	}
}

// filter says whether the library may act on a request. If not, filter itself sends the refusal.
func (t *transport) filter(rpc hraft.RPC) (accepted bool) {
	var err error
	switch req := rpc.Command.(type) {
	case *hraft.AppendEntriesRequest:
		err = t.checkLeader(req.Term, req.Leader) //nolint:staticcheck // The deprecated field carries the log id.
	case *hraft.InstallSnapshotRequest:
		err = t.checkLeader(req.Term, req.Leader)
	case *hraft.TimeoutNowRequest:
		if !t.admission().Admitted {
			err = errNotAdmitted
		}
	case *hraft.RequestPreVoteRequest:
		if !t.mayVote(req.Term, req.LastLogTerm, req.LastLogIndex) {
			rpc.Respond(&hraft.RequestPreVoteResponse{Granted: false}, nil)
			return false
		}
	case *hraft.RequestVoteRequest:
		if !t.mayVote(req.Term, req.LastLogTerm, req.LastLogIndex) {
			rpc.Respond(&hraft.RequestVoteResponse{Granted: false}, nil)
			return false
		}
	}
	if err != nil {
		rpc.Respond(nil, err)
		return false
	}
	return true
}

// checkLeader refuses a leader that may be deposed, or that has another log.
func (t *transport) checkLeader(term uint64, logID []byte) error {
	if !t.admission().MayFollow(int64(term)) {
		return errNotAdmitted
	}
	return t.identity.Follow(term, logID)
}

func (t *transport) mayVote(term, lastTerm, lastIndex uint64) bool {
	candidateEnd := admission.Point{Epoch: int64(lastTerm), Offset: int64(lastIndex)}
	return t.admission().MayVote(int64(term), candidateEnd)
}
