package kraft

// follow takes the leader's reply to a fetch of either kind.
func (n *Node) follow(req Request, reply Reply) {
	if req.To != n.ballot.Leader {
		return
	}
	if n.role == Prospective { // the leader was only slow
		n.become(Follower)
	}
	if !n.dismissed {
		n.fetched = true
		n.awaitLeader()
	}
	switch {
	case req.Kind == FetchSnapshot:
		n.receivePiece(req, reply)
	case req.Last != n.log.End():
	case reply.Snapshot != nil:
		n.download = &Piece{Snapshot: *reply.Snapshot}
	default:
		if n.ready.Err = n.log.Accept(reply); reply.Diverging != nil {
			n.synced = n.log.End().Offset
			n.ready.Truncate = new(n.synced)
		} else {
			n.ready.Append = append(n.ready.Append, reply.Batches...)
		}
	}
}

func (n *Node) receivePiece(req Request, reply Reply) {
	if n.download == nil || n.download.Snapshot != req.Last || n.download.Position != req.Position {
		return
	}
	n.download.Position += int64(len(reply.Bytes))
	n.ready.Piece = &Piece{req.Last, req.Position, reply.Bytes, n.download.Position >= reply.Size}
	if n.ready.Piece.Last {
		n.log.Restore(req.Last)
		n.synced, n.download = req.Last.Offset, nil
	}
}
