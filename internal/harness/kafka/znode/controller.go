package znode

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/internal/kraft/wire"
)

const (
	controllerPath      = "/controller"
	controllerEpochPath = "/controller_epoch"
	producerIDBlockPath = "/latest_producer_id_block"

	anyVersion = -1
)

// Controller returns the node that is the controller, or wire.Nobody.
func (s *Session) Controller(ctx context.Context) wire.Leader {
	nobody := wire.Leader{ID: wire.Nobody}
	controllerNode, err := s.get(ctx, controllerPath)
	if err != nil {
		return nobody
	}
	var controller struct{ BrokerID int32 }
	if err := json.Unmarshal(controllerNode.data, &controller); err != nil {
		return nobody
	}

	epochNode, err := s.get(ctx, controllerEpochPath)
	if err != nil {
		return nobody
	}
	// One transaction writes both znodes, so different zxids mean that an election came between the two reads.
	if epochNode.stat.Mzxid != controllerNode.stat.Czxid {
		return nobody
	}
	epoch, _ := strconv.ParseInt(string(epochNode.data), 10, 32)
	return wire.Leader{ID: controller.BrokerID, Epoch: int32(epoch)}
}

// Depose deletes the controller's znode, as operators do to force an election.
func (s *Session) Depose(ctx context.Context) error {
	_, err := untilAnswered(ctx, controllerPath, func() (struct{}, error) {
		return struct{}{}, s.conn.Delete(controllerPath, anyVersion)
	})
	if errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	return err
}

// NextProducerID returns the id after the last block that the controller granted.
func (s *Session) NextProducerID(ctx context.Context) (int64, error) {
	n, err := s.get(ctx, producerIDBlockPath)
	if err != nil {
		return 0, err
	}
	var block struct {
		End int64 `json:"block_end,string"`
	}
	if err := json.Unmarshal(n.data, &block); err != nil {
		return 0, err
	}
	return block.End + 1, nil
}
