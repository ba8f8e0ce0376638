package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/backend"
)

// keysPerPage is for servers that cannot stream a range.
// It is large, because such a server counts every remaining key for each page.
const keysPerPage = 50_000

// TryTxn makes one try at a txn, on the data connection.
// Its error wraps [backend.ErrNotApplied] if it is certain that the txn has not landed.
func (c *Client) TryTxn(ctx context.Context, request *pb.TxnRequest) (*pb.TxnResponse, error) {
	var reply *pb.TxnResponse
	var sentTo peer.Peer // gRPC fills this in only if it has given the request to a connection.
	err := c.call(ctx, dataConn, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		reply, err = pb.NewKVClient(conn).Txn(ctx, request, grpc.Peer(&sentTo))
		c.noteRevision(reply.GetHeader().GetRevision())
		return err
	})
	if err != nil && (sentTo.Addr == nil || isRejection(err)) {
		return nil, fmt.Errorf("%w: %w", backend.ErrNotApplied, err)
	}
	return reply, err
}

// RetryTxn sends a txn on the control connection until it has an answer. The txn must be safe to repeat.
func (c *Client) RetryTxn(ctx context.Context, request *pb.TxnRequest) (*pb.TxnResponse, error) {
	var reply *pb.TxnResponse
	err := c.callUntilAnswered(ctx, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		reply, err = pb.NewKVClient(conn).Txn(ctx, request)
		c.noteRevision(reply.GetHeader().GetRevision())
		return err
	})
	return reply, err
}

// Get makes one try at a linearizable read of a key, on the control connection. It returns nil for a missing key.
func (c *Client) Get(ctx context.Context, key Range) (*mvccpb.KeyValue, error) {
	reply, err := c.read(ctx, controlConn, key.Request())
	return first(reply.GetKvs()), err
}

// GetMonotonic is Get, on the data connection, for a read that need only be as new as all that the Client has seen.
// A member that has reached that revision answers a serializable read by itself, which saves a round trip to a quorum.
func (c *Client) GetMonotonic(ctx context.Context, key Range) (*mvccpb.KeyValue, error) {
	seen := c.seenRevision()
	if seen > 0 {
		request := key.Request()
		request.Serializable = true
		reply, err := c.read(ctx, dataConn, request)
		if err != nil {
			return nil, err
		}
		if reply.GetHeader().GetRevision() >= seen {
			return first(reply.Kvs), nil
		}
	}

	reply, err := c.read(ctx, dataConn, key.Request())
	return first(reply.GetKvs()), err
}

func (c *Client) read(ctx context.Context, kind connKind, request *pb.RangeRequest) (*pb.RangeResponse, error) {
	var reply *pb.RangeResponse
	err := c.call(ctx, kind, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		reply, err = pb.NewKVClient(conn).Range(ctx, request)
		c.noteRevision(reply.GetHeader().GetRevision())
		return err
	})
	return reply, err
}

// noteRevision records a revision that a reply has shown, for GetMonotonic.
func (c *Client) noteRevision(revision int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.revision = max(c.revision, revision)
}

func (c *Client) seenRevision() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.revision
}

// A PageFunc takes one page of a range, and says whether to go on.
type PageFunc func([]*mvccpb.KeyValue) bool

// Scan makes one try at reading a range at one revision, a page at a time. It may change request.
func (c *Client) Scan(ctx context.Context, request *pb.RangeRequest, visit PageFunc) error {
	return c.call(ctx, dataConn, func(ctx context.Context, conn *grpc.ClientConn) error {
		kv := pb.NewKVClient(conn)
		err := c.scanByStream(ctx, kv, request, visit)
		if status.Code(err) != codes.Unimplemented {
			return err
		}

		// Servers before 3.7 have no RangeStream.
		request.Limit = keysPerPage
		err = scanByLimit(ctx, kv, request, visit)
		c.noteRevision(request.Revision)
		return err
	})
}

func (c *Client) scanByStream(ctx context.Context, kv pb.KVClient, request *pb.RangeRequest, visit PageFunc) error {
	stream, err := kv.RangeStream(ctx, request)
	if err != nil {
		return err
	}
	for {
		reply, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}

		page := reply.GetRangeResponse()
		c.noteRevision(page.GetHeader().GetRevision())
		if !visit(page.GetKvs()) {
			return nil
		}
	}
}

// scanByLimit reads pages of request.Limit keys. It sets request.Revision to that of the first page.
func scanByLimit(ctx context.Context, kv pb.KVClient, request *pb.RangeRequest, visit PageFunc) error {
	for {
		page, err := kv.Range(ctx, request)
		if err != nil {
			return err
		}
		if request.Revision == 0 {
			request.Revision = page.GetHeader().GetRevision()
		}
		if !visit(page.Kvs) || !page.More {
			return nil
		}

		// The least key after the last is the last with a zero byte added.
		lastKey := page.Kvs[len(page.Kvs)-1].Key
		request.Key = append(slices.Clone(lastKey), 0)
	}
}
