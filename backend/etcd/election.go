package etcd

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/internal/modes"
)

// Campaign waits until this node is the controller. If its lease expires meanwhile, it starts again with another.
func (c *coordinator) Campaign(ctx context.Context) (backend.Term, error) {
	if c.replica == nil {
		return nil, errors.New("a node that has no State cannot campaign")
	}
	ctx, cancel := c.replica.WhileUsable(ctx)
	defer cancel()

	for {
		// The lease is taken before the wait, so that taking over costs one txn.
		lease, err := c.client.Grant(ctx)
		if err != nil {
			return nil, c.rootCause(err)
		}

		attempt := candidacy{node: c, lease: lease}
		err = attempt.run(ctx)
		if err == nil && c.replica.Err() == nil {
			return c.beginTerm(lease, attempt.epoch)
		}
		attempt.withdraw(ctx)

		err = c.rootCause(err)
		if !client.IsLeaseLost(err) {
			return nil, err
		}
	}
}

// rootCause returns the reason why the node must stop, if there is one, and otherwise err.
// The client's reason comes first, because an emptied store also looks like a damaged log.
func (c *coordinator) rootCause(err error) error {
	return cmp.Or(context.Cause(c.client.Context()), c.replica.Err(), err)
}

// A candidacy is a wait for the controller key, for as long as one lease lasts.
type candidacy struct {
	node       *coordinator
	lease      *client.Lease
	epoch      int64 // the latest that the candidate knows of
	mayHaveWon bool  // a txn for the controller key has been sent
}

// run returns nil once the controller key is attached to the lease. c.epoch is then the new term's.
func (c *candidacy) run(ctx context.Context) error {
	ctx, cancel := modes.EndWith(ctx, c.lease.Context())
	defer cancel()
	for {
		if err := c.awaitVacancy(ctx); err != nil {
			return err
		}
		won, err := c.tryToWin(ctx)
		if err != nil {
			return err
		}
		if won {
			return nil
		}
	}
}

// awaitVacancy returns once there is no controller key, and notes the epoch of each controller until then.
func (c *candidacy) awaitVacancy(ctx context.Context) error {
	for kv, err := range c.node.client.WatchKey(ctx, c.node.layout.controller()) {
		if err != nil {
			return err
		}
		if kv == nil {
			break
		}
		current, err := parseController(kv)
		if err != nil {
			return err
		}
		c.epoch = current.Epoch
	}
	return nil
}

// tryToWin tries to take a vacant controller key, and returns false if another candidate has taken it.
func (c *candidacy) tryToWin(ctx context.Context) (won bool, err error) {
	for {
		c.mayHaveWon = true
		reply, err := c.node.client.RetryTxn(ctx, c.electionTxn())
		if err != nil {
			return false, fmt.Errorf("standing for controller: %w", err)
		}
		if reply.Succeeded {
			c.epoch++
			return true, nil
		}

		epoch := client.Got(reply, 0)
		controller := client.Got(reply, 1)
		marker := client.Got(reply, 2)
		if err := c.node.verifyMarker(marker); err != nil {
			return false, err
		}
		c.epoch, err = parseEpoch(epoch)
		if err != nil {
			return false, err
		}
		if controller != nil {
			// The key is this candidate's own if an earlier try landed and its reply was lost.
			return controller.Lease == c.lease.ID, nil
		}
		// The key is still vacant, so only the epoch was out of date.
	}
}

// electionTxn takes the controller key and raises the epoch together. etcd refuses a put on a lease that
// is gone, so a candidate whose lease expired while it waited cannot win.
func (c *candidacy) electionTxn() *pb.TxnRequest {
	keys := c.node.layout
	next := c.epoch + 1
	// Numbers and strings always encode.
	value, _ := json.Marshal(controllerValue{ID: c.node.id, Epoch: next, Addr: c.node.addr})
	return &pb.TxnRequest{
		Compare: []*pb.Compare{
			keys.marker().Holds(c.node.marker),
			keys.controller().IsAbsent(),
			keys.epoch().Holds(epochValue(c.epoch)),
		},
		Success: []*pb.RequestOp{
			keys.epoch().Put(epochValue(next)),
			keys.controller().PutWithLease(value, c.lease.ID),
			keys.fence().PutWithLease(fenceValue(next, 0), c.lease.ID),
		},
		Failure: []*pb.RequestOp{
			keys.epoch().Get(),
			keys.controller().Get(),
			keys.marker().Get(),
		},
	}
}

// withdraw gives the lease up, and with it a controller key that the candidate may have won without hearing so.
func (c *candidacy) withdraw(ctx context.Context) {
	if c.mayHaveWon {
		_ = c.lease.Revoke(context.WithoutCancel(ctx)) // If this fails, the lease expires.
	}
	c.lease.End(client.ErrReleased)
}

// Observe yields each controller of a higher epoch than the last.
func (c *coordinator) Observe(ctx context.Context) iter.Seq2[backend.Controller, error] {
	return func(yield func(backend.Controller, error) bool) {
		err := c.observe(ctx, yield)
		if err != nil && ctx.Err() == nil {
			yield(backend.Controller{}, err)
		}
	}
}

func (c *coordinator) observe(ctx context.Context, yield func(backend.Controller, error) bool) error {
	var newest int64
	for kv, err := range c.client.WatchKey(ctx, c.layout.controller()) {
		if err != nil {
			return err
		}
		if kv == nil {
			continue
		}
		current, err := parseController(kv)
		if err != nil {
			return err
		}
		if current.Epoch <= newest {
			continue
		}
		newest = current.Epoch
		if !yield(backend.Controller(current), nil) {
			break
		}
	}
	return nil
}

// A controllerValue is what the controller key holds.
type controllerValue struct {
	ID    int32  `json:"id"`
	Epoch int64  `json:"epoch"`
	Addr  string `json:"addr"`
}

func parseController(kv *mvccpb.KeyValue) (controllerValue, error) {
	var value controllerValue
	err := json.Unmarshal(kv.Value, &value)
	if err != nil || value.Epoch < 1 {
		return controllerValue{}, fmt.Errorf("%w: etcd key %s does not name a controller", backend.ErrUnusable, kv.Key)
	}
	return value, nil
}

// epochValue returns what the epoch key holds. That is nil before the first election, when there is no such key.
func epochValue(epoch int64) []byte {
	if epoch == 0 {
		return nil
	}
	return strconv.AppendInt(nil, epoch, 10)
}

// parseEpoch accepts only the very bytes that epochValue gives, since the election's txn compares bytes.
func parseEpoch(kv *mvccpb.KeyValue) (int64, error) {
	if kv == nil {
		return 0, nil
	}
	epoch, err := strconv.ParseInt(string(kv.Value), 10, 64)
	if err != nil || epoch < 1 || !bytes.Equal(epochValue(epoch), kv.Value) {
		return 0, fmt.Errorf("%w: etcd key %s does not hold an epoch", backend.ErrUnusable, kv.Key)
	}
	return epoch, nil
}
