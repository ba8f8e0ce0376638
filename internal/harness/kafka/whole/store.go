package whole

import (
	"context"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/control"
	"github.com/kctl/kctl/internal/harness/kafka/ensemble"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/spec"
)

// A store is where a cluster keeps its metadata. The harness reads it without believing any broker.
type store interface {
	// leader waits until a process leads in a role.
	leader(context.Context, spec.Role) (string, error)
	// image has the brokers, the partitions, the controller's epoch and the last grant of producer ids.
	image(context.Context) (*metalog.Image, error)
	brokerEpoch(ctx context.Context, broker int32) (int64, error)
	close()
}

type kraftStore struct {
	client *wire.Client
	log    *control.MetadataLog
}

func (s kraftStore) leader(ctx context.Context, _ spec.Role) (string, error) {
	_, err := s.log.DescribeQuorum(ctx)
	return harness.Name(s.client.Leader().ID), err
}

func (s kraftStore) image(ctx context.Context) (*metalog.Image, error) {
	_, err := s.log.CatchUp(ctx)
	return &s.log.Image, err
}

func (s kraftStore) brokerEpoch(ctx context.Context, broker int32) (int64, error) {
	im, err := s.image(ctx)
	return im.Brokers[broker].Epoch, err
}

func (s kraftStore) close() { s.client.Close() }

type zooKeeperStore struct {
	zk *ensemble.Ensemble
}

func (s zooKeeperStore) leader(ctx context.Context, role spec.Role) (string, error) {
	return s.zk.Leader(ctx, role)
}

func (s zooKeeperStore) image(ctx context.Context) (*metalog.Image, error) {
	controller, err := s.zk.AwaitController(ctx)
	if err != nil {
		return nil, err
	}
	session := s.zk.Session(ctx)
	im, err := session.Image(ctx)
	if err != nil {
		return nil, err
	}
	im.Epoch = controller.Epoch
	im.NextProducerID, err = session.NextProducerID(ctx)
	return im, err
}

func (s zooKeeperStore) brokerEpoch(ctx context.Context, broker int32) (int64, error) {
	return s.zk.Session(ctx).BrokerEpoch(ctx, broker)
}

func (s zooKeeperStore) close() { s.zk.Close() }
