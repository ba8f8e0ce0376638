package own

import (
	"context"
	"errors"
	"fmt"
	"iter"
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
	if topic := stored.Topic(c.test.canaryTopic()); topic != nil {
		// Before the first write there is no such config, and the number is 0.
		audit.Write, _ = strconv.ParseInt(topic.Configs[canaryKey], 10, 64)
	}
	return audit, nil
}

// AuditWhen waits until every running node is current and the image passes a test, and then reads
// the store and each broker. If the metadata changes meanwhile, it starts again.
func (c *Cluster) AuditWhen(ctx context.Context, test ImageTest) (*harness.Audit, *metadata.Image, error) {
	return c.auditUnchanged(ctx, test, c.positionAfterCommit)
}

// AuditStuck is AuditWhen for a cluster whose controller may never finish a commit, so it waits for none.
func (c *Cluster) AuditStuck(ctx context.Context) (*harness.Audit, *metadata.Image, error) {
	return c.auditUnchanged(ctx, AnyImage, c.positionNow)
}

// auditUnchanged repeats an audit until the position after it is the one before it.
func (c *Cluster) auditUnchanged(
	ctx context.Context,
	test ImageTest,
	position func(context.Context) (backend.Position, error),
) (*harness.Audit, *metadata.Image, error) {
	for {
		active, err := c.AwaitCurrent(ctx, test)
		if err != nil {
			return nil, nil, err
		}
		before := active.Controller.Image.Position.Value()
		audit, stored, auditErr := c.auditOnce(ctx, active)
		after, err := position(ctx)
		if err != nil {
			return nil, nil, errors.Join(auditErr, err)
		}
		// An audit that met a change may have failed because of it, so its error counts only if there was none.
		if after == before {
			return audit, stored, auditErr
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

func (c *Cluster) auditOnce(ctx context.Context, active *api.StatusReply) (*harness.Audit, *metadata.Image, error) {
	stored, err := c.storedImage(ctx, active.Node)
	if err != nil {
		return nil, nil, fmt.Errorf("read the store: %w", err)
	}
	digests, err := c.brokerDigests(ctx)
	if err != nil {
		return nil, nil, err
	}

	audit := &harness.Audit{
		Epoch:    active.Controller.Epoch,
		HalfDone: stored.Unsettled(),
		Digest:   string(stored.Digest()),
		Digests:  digests,
		Active:   map[int32]bool{},
		Topics:   map[string]iter.Seq2[int32, harness.Partition]{},
	}
	for _, b := range stored.Brokers() {
		audit.Active[b.ID] = stored.Active(b.ID)
	}
	for topic := range stored.Topics() {
		audit.Topics[topic.Name] = auditedPartitions(topic)
	}
	return audit, stored, nil
}

// auditedPartitions yields a topic's partitions. Each one's ISR is valid only until the next is yielded.
func auditedPartitions(topic *metadata.Topic) iter.Seq2[int32, harness.Partition] {
	return func(yield func(int32, harness.Partition) bool) {
		var isr []int32
		for index, p := range topic.Partitions() {
			isr = p.AppendBrokers(isr[:0], p.ISR)
			audited := harness.Partition{Leader: p.Leader(), Replicas: p.Replicas, ISR: isr, Epoch: p.PartitionEpoch}
			if !yield(index, audited) {
				return
			}
		}
	}
}

// brokerDigests returns the digest of each running broker's image, by the name of its process.
func (c *Cluster) brokerDigests(ctx context.Context) (map[string]string, error) {
	digests := map[string]string{}
	for _, m := range c.Live() {
		reply, err := c.Admin.Status(ctx, m.IDs[0], &api.StatusRequest{Digest: true})
		if err != nil {
			return nil, err
		}
		digests[m.Name] = string(reply.Broker.Image.Digest)
	}
	return digests, nil
}

// storedImage reads the metadata without asking the active controller: from the store, or from
// another voter where the controllers are the store.
func (c *Cluster) storedImage(ctx context.Context, active int32) (*metadata.Image, error) {
	state := metadata.NewState(0)
	err := c.store.Read(ctx, state)
	if errors.Is(err, errors.ErrUnsupported) {
		return c.votersImage(ctx, c.otherVoter(active))
	}
	if err != nil {
		return nil, err
	}
	var image *metadata.Image
	state.Read(func(stored *metadata.Image, _ backend.Position) { image = stored })
	return image, nil
}

// otherVoter returns a running voter other than the active one, unless there is none, as in a quorum of one.
func (c *Cluster) otherVoter(active int32) int32 {
	for _, id := range c.nodeIDs(c.Running(spec.RoleController)) {
		if id != active {
			return id
		}
	}
	return active
}

func (c *Cluster) votersImage(ctx context.Context, voter int32) (*metadata.Image, error) {
	snapshot, err := c.Admin.ControllerSnapshot(ctx, voter)
	if err != nil {
		return nil, fmt.Errorf("node %d: %w", voter, err)
	}
	return metadata.ReadSnapshot(snapshot.Bytes())
}
