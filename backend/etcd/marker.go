package etcd

import (
	"bytes"
	"context"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/internal/wait"
)

// A rootState is what a cluster's root was found to hold.
type rootState struct {
	empty  bool
	marker []byte // nil if there is none, though there may be other keys
}

func readRoot(ctx context.Context, c *client.Client, keys layout) (rootState, error) {
	reply, err := c.RetryTxn(ctx, &pb.TxnRequest{
		Compare: rootIsEmpty(keys),
		Failure: []*pb.RequestOp{keys.marker().Get()},
	})
	if err != nil {
		return rootState{}, err
	}
	if reply.Succeeded {
		return rootState{empty: true}, nil
	}
	return rootState{marker: client.Got(reply, 0).GetValue()}, nil
}

// rootIsEmpty tests the marker first, because etcd reads all of a range to test it.
func rootIsEmpty(keys layout) []*pb.Compare {
	tests := []*pb.Compare{keys.marker().IsAbsent()}
	for _, r := range keys.mustBeEmpty() {
		tests = append(tests, r.IsAbsent())
	}
	return tests
}

// readMarker returns the cluster's marker, or nil if the root is empty. It fails if the root holds anything else.
func (s *store) readMarker(ctx context.Context, c *client.Client) ([]byte, error) {
	root, err := readRoot(ctx, c, s.layout)
	if err != nil || root.empty {
		return nil, err
	}
	return root.marker, modes.CheckMarker(root.marker, s.config, s.layout.where())
}

// ensureMarker marks an empty root as the cluster's, refuses any other root that is not so marked,
// and returns the marker. verify sees each marker that is read, or nil for none, and may refuse it.
func (s *store) ensureMarker(ctx context.Context, c *client.Client, verify func([]byte) error) ([]byte, error) {
	for {
		root, err := readRoot(ctx, c, s.layout)
		if err != nil {
			return nil, err
		}
		if err := verify(root.marker); err != nil {
			return nil, err
		}
		if !root.empty {
			return root.marker, modes.CheckMarker(root.marker, s.config, s.layout.where())
		}

		// Another node may write its marker first, so the root is then read again.
		if err := s.writeMarker(ctx, c); err != nil {
			return nil, err
		}
	}
}

// writeMarker marks the root, if that is still empty and a new cluster may start there.
func (s *store) writeMarker(ctx context.Context, c *client.Client) error {
	if err := modes.CheckNewCluster(s.config, s.layout.where()); err != nil {
		return err
	}
	if s.layout.isScratch() {
		if err := s.checkPrefixIsKctls(ctx, c); err != nil {
			return err
		}
	}
	if err := s.checkRoom(); err != nil {
		return err
	}

	_, err := c.RetryTxn(ctx, &pb.TxnRequest{
		Compare: rootIsEmpty(s.layout),
		Success: []*pb.RequestOp{s.layout.marker().Put(modes.NewMarker(s.config))},
	})
	return err
}

// checkPrefixIsKctls keeps a scratch cluster out of a prefix that holds something other than kctl's clusters.
func (s *store) checkPrefixIsKctls(ctx context.Context, c *client.Client) error {
	lasting := layout{prefix: s.layout.prefix, root: s.layout.prefix}
	root, err := readRoot(ctx, c, lasting)
	if err != nil {
		return err
	}
	if root.empty || modes.IsMarker(root.marker) {
		return nil
	}
	return modes.CheckMarker(root.marker, s.config, lasting.where())
}

// watchMarker verifies the marker after each lost connection and whenever it changes, until the client stops.
func (c *coordinator) watchMarker() {
	ctx := c.client.Context()
	for ctx.Err() == nil {
		// Errors are dropped here, since the node's other calls run into the same ones, and report them.
		for marker, err := range c.client.WatchKey(ctx, c.layout.marker()) {
			if err != nil {
				break
			}
			if err := c.verifyMarker(marker); err != nil {
				return
			}
		}
		wait.For(ctx, c.client.TTL())
	}
}

// verifyMarker ends every call, term and session, for good, if the store is not the one that the node knows.
func (c *coordinator) verifyMarker(marker *mvccpb.KeyValue) error {
	if err := c.knownMarker.Verify(marker.GetValue()); err != nil {
		c.client.Stop(err)
		return err
	}
	// The txns compare the marker byte for byte, so even an equivalent one would fail them for ever.
	if !bytes.Equal(marker.GetValue(), c.marker) {
		err := fmt.Errorf("%w: etcd key %s was rewritten by someone else; restart the node", backend.ErrUnusable, marker.Key)
		c.client.Stop(err)
		return err
	}
	return nil
}
