package znode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strconv"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/internal/kraft/wire"
)

const (
	brokersPath    = "/brokers/ids"
	controllerPath = "/controller"
)

func brokerPath(id int32) string { return fmt.Sprintf("%s/%d", brokersPath, id) }

type registration struct {
	Version   int               `json:"version"`
	Host      string            `json:"host"`
	Port      uint16            `json:"port"`
	Endpoints []string          `json:"endpoints"`
	Protocols map[string]string `json:"listener_security_protocol_map"`
	JMXPort   int               `json:"jmx_port"`
	Rack      string            `json:"rack,omitempty"`
	Features  struct{}          `json:"features"`
}

// StayRegistered keeps a broker's znode in being until ctx ends, and calls registered with each epoch that it gets.
func (s *Session) StayRegistered(ctx context.Context, id int32, rack string, addr netip.AddrPort, registered func(epoch int64)) error {
	path := brokerPath(id)
	data, _ := json.Marshal(registration{ // plain data
		Version: 5, JMXPort: -1, Host: addr.Addr().String(), Port: addr.Port(), Rack: rack,
		Endpoints: []string{"PLAINTEXT://" + addr.String()}, Protocols: map[string]string{"PLAINTEXT": "PLAINTEXT"},
	})
	type watched struct {
		*zk.Stat
		changed <-chan zk.Event
	}
	for epoch := int64(0); ; {
		w, err := insist(ctx, path, func() (w watched, err error) {
			for found := false; !found && err == nil; {
				// One that exists is our own from an attempt without an answer, or an old session's that has yet to expire.
				if _, err = s.conn.Create(path, data, zk.FlagEphemeral, zk.WorldACL(zk.PermAll)); err == nil || errors.Is(err, zk.ErrNodeExists) {
					found, w.Stat, w.changed, err = s.conn.ExistsW(path)
				}
			}
			return w, err
		})
		if err != nil {
			return err
		}
		if w.EphemeralOwner == s.conn.SessionID() && w.Czxid != epoch {
			epoch = w.Czxid
			registered(epoch)
		}
		select {
		case <-w.changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// BrokerEpoch returns that of a registered broker.
func (s *Session) BrokerEpoch(ctx context.Context, id int32) (int64, error) {
	n, err := s.get(ctx, brokerPath(id))
	if err != nil {
		return 0, err
	}
	return n.Czxid, nil
}

// Controller returns the node that has the title, or wire.Nobody.
func (s *Session) Controller(ctx context.Context) wire.Leader {
	var holder struct{ BrokerID int32 }
	title, err := s.get(ctx, controllerPath)
	if err != nil || json.Unmarshal(title.data, &holder) != nil {
		return wire.Leader{ID: wire.Nobody}
	}
	count, err := s.get(ctx, "/controller_epoch")
	if err != nil || count.Mzxid != title.Czxid { // one transaction writes both
		return wire.Leader{ID: wire.Nobody}
	}
	epoch, _ := strconv.ParseInt(string(count.data), 10, 32)
	return wire.Leader{ID: holder.BrokerID, Epoch: int32(epoch)}
}

// Depose takes the title from the controller, as operators do to move it.
func (s *Session) Depose(ctx context.Context) error {
	_, err := insist(ctx, controllerPath, func() (struct{}, error) { return struct{}{}, s.conn.Delete(controllerPath, -1) })
	if errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	return err
}

// NextProducerID returns the id after the last block that was granted.
func (s *Session) NextProducerID(ctx context.Context) (int64, error) {
	var block struct {
		End int64 `json:"block_end,string"`
	}
	n, err := s.get(ctx, "/latest_producer_id_block")
	if err == nil {
		err = json.Unmarshal(n.data, &block)
	}
	return block.End + 1, err
}
