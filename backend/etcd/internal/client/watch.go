package client

import (
	"context"
	"errors"
	"iter"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/backend/internal/modes"
)

// A Watcher takes what a watch sees. Each of its functions says whether to go on.
type Watcher struct {
	// Listed gets every key of the range: at the start, and again after each interruption.
	Listed func([]*mvccpb.KeyValue) bool
	// Changed gets each event since the last listing.
	Changed func(*mvccpb.Event) bool
}

// Watch lists and watches keys. It returns nil when w says to stop, and otherwise an error that is not transient.
func (c *Client) Watch(ctx context.Context, keys Range, w Watcher) error {
	var backoff modes.Backoff
	watchOnce := func(ctx context.Context, conn *grpc.ClientConn) error {
		// The watch comes first and starts from now. A watch from the listing's revision could find
		// that revision compacted, and would wait for the server's 100 ms loop for unsynced watchers.
		stream, err := openWatch(ctx, conn, keys)
		if err != nil {
			return err
		}
		listing, err := pb.NewKVClient(conn).Range(ctx, keys.Request())
		if err != nil {
			return err
		}
		revision := listing.GetHeader().GetRevision()
		c.noteRevision(revision)
		if !w.Listed(listing.Kvs) {
			return nil
		}

		backoff = modes.Backoff{}
		return c.deliverEvents(stream, revision, w)
	}

	for {
		err := c.call(ctx, controlConn, watchOnce)
		if !errors.Is(err, modes.ErrTransient) {
			return err
		}
		if !backoff.Wait(ctx) {
			return context.Cause(ctx)
		}
	}
}

// deliverEvents gives w the events that are newer than the listing.
func (c *Client) deliverEvents(stream pb.Watch_WatchClient, listingRevision int64, w Watcher) error {
	for {
		events, err := receiveEvents(stream)
		if err != nil {
			return err
		}
		for _, e := range events {
			c.noteRevision(e.Kv.ModRevision)
			if e.Kv.ModRevision <= listingRevision {
				continue
			}
			if !w.Changed(e) {
				return nil
			}
		}
	}
}

// WatchKey yields a key as it is now, after each change, and after each interruption.
// The key is nil while it does not exist. The sequence ends only with an error.
func (c *Client) WatchKey(ctx context.Context, key Range) iter.Seq2[*mvccpb.KeyValue, error] {
	return func(yield func(*mvccpb.KeyValue, error) bool) {
		err := c.Watch(ctx, key, Watcher{
			Listed: func(kvs []*mvccpb.KeyValue) bool {
				return yield(first(kvs), nil)
			},
			Changed: func(e *mvccpb.Event) bool {
				if e.Type == mvccpb.Event_DELETE {
					return yield(nil, nil)
				}
				return yield(e.Kv, nil)
			},
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// openWatch returns once the server has created the watch.
func openWatch(ctx context.Context, conn *grpc.ClientConn, keys Range) (pb.Watch_WatchClient, error) {
	stream, err := pb.NewWatchClient(conn).Watch(ctx)
	if err != nil {
		return nil, err
	}
	create := &pb.WatchCreateRequest{Key: keys.Key, RangeEnd: keys.End}
	// If Send fails, Recv has the reason.
	_ = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}})

	// The first reply says that the watch exists.
	_, err = receiveEvents(stream)
	return stream, err
}

func receiveEvents(stream pb.Watch_WatchClient) ([]*mvccpb.Event, error) {
	reply, err := stream.Recv()
	switch {
	case err != nil:
		return nil, err
	case reply.CompactRevision != 0:
		return nil, rpctypes.ErrGRPCCompacted
	case reply.Canceled:
		return nil, cancellationError(reply.CancelReason)
	}
	return reply.Events, nil
}

// cancellationError turns the text with which etcd cancels a watch back into an error.
func cancellationError(reason string) error {
	authErrors := []error{
		rpctypes.ErrGRPCInvalidAuthToken,
		rpctypes.ErrGRPCAuthOldRevision,
		rpctypes.ErrGRPCUserEmpty,
		rpctypes.ErrGRPCPermissionDenied,
	}
	for _, err := range authErrors {
		if reason == err.Error() {
			return err
		}
	}
	return status.Error(codes.Canceled, "the watch was cancelled: "+reason)
}
