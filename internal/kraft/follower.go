package kraft

// A followerState is what a node knows of its epoch's leader. Most of it outlasts a pre-vote,
// since a late reply from that leader makes the node a follower again.
type followerState struct {
	// hasFetched says that the leader has answered a fetch since the node became a follower, and has not resigned.
	hasFetched bool
	// leaderResigned says that an EndQuorumEpoch has come, so that late messages no longer show a live leader.
	leaderResigned bool
	// download is nil unless the follower is fetching a snapshot.
	download *snapshotDownload
}

type snapshotDownload struct {
	snapshot Point
	position int64 // how many bytes have arrived
}

// asFetch makes req the follower's next request: a FetchSnapshot during a download, and otherwise a Fetch.
func (n *Node) asFetch(req Request) Request {
	if download := n.follower.download; download != nil {
		req.Kind = FetchSnapshot
		req.Last = download.snapshot
		req.Position = download.position
		return req
	}
	req.Kind = Fetch
	req.HighWatermark = n.log.HighWatermark
	req.Wait = n.cfg.FetchWait
	return req
}

// handleLeaderReply takes the reply to a Fetch or a FetchSnapshot. Either shows that the leader is alive.
func (n *Node) handleLeaderReply(req Request, reply Reply) {
	if req.To != n.election.Leader {
		return
	}
	if n.role == Prospective && n.follower.leaderResigned {
		// To follow again would call off the election that the leader has asked for.
		return
	}
	if n.role == Prospective {
		// The leader was only slow.
		n.transitionTo(Follower)
	}
	if !n.follower.leaderResigned {
		n.follower.hasFetched = true
		n.resetFetchTimer()
	}

	if req.Kind == FetchSnapshot {
		n.handleFetchSnapshotReply(req, reply)
	} else {
		n.handleFetchReply(req, reply)
	}
}

func (n *Node) handleFetchReply(req Request, reply Reply) {
	switch {
	case req.Last != n.log.End():
		// The log has changed since the request was sent, so the reply does not apply to it.
	case reply.Snapshot != nil:
		n.follower.download = &snapshotDownload{snapshot: *reply.Snapshot}
	case reply.Diverging != nil:
		n.ready.Err = n.log.Accept(reply)
		n.syncedEnd = n.log.End().Offset
		n.ready.Truncate = new(n.syncedEnd)
	default:
		n.ready.Err = n.log.Accept(reply)
		n.ready.Append = append(n.ready.Append, reply.Batches...)
	}
}

func (n *Node) handleFetchSnapshotReply(req Request, reply Reply) {
	download := n.follower.download
	if download == nil || download.snapshot != req.Last || download.position != req.Position {
		return
	}
	download.position += int64(len(reply.Bytes))
	complete := download.position >= reply.Size
	n.ready.Piece = &SnapshotPiece{Snapshot: req.Last, Position: req.Position, Bytes: reply.Bytes, Last: complete}
	if !complete {
		return
	}

	n.log.Restore(download.snapshot)
	n.syncedEnd = download.snapshot.Offset
	n.follower.download = nil
}
