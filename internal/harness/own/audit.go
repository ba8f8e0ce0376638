package own

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/spec"
)

// Audit implements harness.Subject.
func (c *Cluster) Audit(ctx context.Context) (*harness.Audit, error) {
	audit, stored, err := c.AuditWhen(ctx, AnyImage)
	if err != nil {
		return nil, err
	}
	if first := stored.Topic(c.shape.Topology.Topics[0].Name); first != nil {
		audit.Write, _ = strconv.ParseInt(first.Configs[canaryKey], 10, 64)
	}
	return audit, nil
}

// AuditWhen waits until every running node is current and the image passes a test, and then reads
// the store and each broker. If the metadata changes meanwhile, it starts again.
func (c *Cluster) AuditWhen(ctx context.Context, test func(*api.ImageStatus) error) (*harness.Audit, *metadata.Image, error) {
	return c.auditUnchanged(ctx, test, c.positionAfterCommit)
}

// AuditStuck is AuditWhen for a cluster whose controller may never finish a commit, so it waits for none.
func (c *Cluster) AuditStuck(ctx context.Context) (*harness.Audit, *metadata.Image, error) {
	return c.auditUnchanged(ctx, AnyImage, c.positionNow)
}

// auditUnchanged repeats an audit until the position after it is the one before it.
func (c *Cluster) auditUnchanged(
	ctx context.Context,
	test func(*api.ImageStatus) error,
	position func(context.Context) (backend.Position, error),
) (*harness.Audit, *metadata.Image, error) {
	for {
		before, err := c.AwaitCurrent(ctx, test)
		if err != nil {
			return nil, nil, err
		}
		audit, stored, readErr := c.audit(ctx, before)
		after, err := position(ctx)
		if err != nil || after == before.Controller.Image.Position.Value() {
			return audit, stored, errors.Join(readErr, err)
		}
	}
}

// positionAfterCommit waits in the controller's queue behind any commit in flight, of which the store may show a part.
func (c *Cluster) positionAfterCommit(ctx context.Context) (backend.Position, error) {
	_, at, err := c.Admin.Read(ctx, &api.ReadRequest{})
	return at, err
}

// positionNow leaves out a commit in flight.
func (c *Cluster) positionNow(ctx context.Context) (backend.Position, error) {
	active, err := c.AwaitCurrent(ctx, AnyImage)
	if err != nil {
		return backend.Position{}, err
	}
	return active.Controller.Image.Position.Value(), nil
}

func (c *Cluster) audit(ctx context.Context, active *api.StatusReply) (*harness.Audit, *metadata.Image, error) {
	stored, err := c.storedImage(ctx, active.Node)
	if err != nil {
		return nil, nil, fmt.Errorf("read the store: %w", err)
	}
	a := &harness.Audit{
		Epoch: active.Controller.Epoch, HalfDone: stored.Unsettled(), Digest: string(stored.Digest()),
		Active: map[int32]bool{}, Topics: map[string]iter.Seq2[int32, harness.Partition]{}, Digests: map[string]string{},
	}
	for _, b := range stored.Brokers() {
		a.Active[b.ID] = stored.Active(b.ID)
	}
	for t := range stored.Topics() {
		a.Topics[t.Name] = func(yield func(int32, harness.Partition) bool) {
			var isr []int32
			for index, p := range t.Partitions() {
				isr = p.AppendBrokers(isr[:0], p.ISR)
				if !yield(index, harness.Partition{Leader: p.Leader(), Replicas: p.Replicas, ISR: isr, Epoch: p.PartitionEpoch}) {
					return
				}
			}
		}
	}
	for _, m := range c.Live() {
		reply, err := c.Admin.Status(ctx, m.IDs[0], &api.StatusRequest{Digest: true})
		if err != nil {
			return nil, nil, err
		}
		a.Digests[m.Name] = string(reply.Broker.Image.Digest)
	}
	return a, stored, nil
}

// storedImage reads the metadata without asking the active controller: from the store, or from
// another voter where the controllers are the store.
func (c *Cluster) storedImage(ctx context.Context, active int32) (img *metadata.Image, err error) {
	state := metadata.NewState(0)
	if err := c.store.Read(ctx, state); !errors.Is(err, errors.ErrUnsupported) {
		state.Read(func(stored *metadata.Image, _ backend.Position) { img = stored })
		return img, err
	}
	voter := active // a quorum of one has no other
	if others := slices.DeleteFunc(c.ids(c.Running(spec.RoleController)), func(id int32) bool { return id == active }); len(others) > 0 {
		voter = others[0]
	}
	u, err := c.Admin.Snapshot(ctx, voter, false)
	if err != nil {
		return nil, fmt.Errorf("node %d: %w", voter, err)
	}
	return metadata.ReadSnapshot(u.Bytes())
}
