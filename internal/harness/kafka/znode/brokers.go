package znode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"

	"github.com/go-zookeeper/zk"
)

const brokersPath = "/brokers/ids"

func brokerPath(id int32) string { return fmt.Sprintf("%s/%d", brokersPath, id) }

// A registration is the content of a broker's znode.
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

func encodeRegistration(rack string, addr netip.AddrPort) []byte {
	data, _ := json.Marshal(registration{ // Plain data always encodes.
		Version:   5,
		Host:      addr.Addr().String(),
		Port:      addr.Port(),
		Endpoints: []string{"PLAINTEXT://" + addr.String()},
		Protocols: map[string]string{"PLAINTEXT": "PLAINTEXT"},
		JMXPort:   -1,
		Rack:      rack,
	})
	return data
}

// StayRegistered creates a broker's znode, and creates it again whenever it is gone, until ctx ends.
// It calls registered with each broker epoch that it gets, which is the zxid that created the znode.
func (s *Session) StayRegistered(
	ctx context.Context, id int32, rack string, addr netip.AddrPort, registered func(epoch int64),
) error {
	path := brokerPath(id)
	data := encodeRegistration(rack, addr)
	var epoch int64
	for {
		w, err := untilAnswered(ctx, path, func() (watch, error) { return s.createAndWatch(path, data) })
		if err != nil {
			return err
		}
		ours := w.stat.EphemeralOwner == s.conn.SessionID()
		if ours && w.stat.Czxid != epoch {
			epoch = w.stat.Czxid
			registered(epoch)
		}

		select {
		case <-w.changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// A watch is a znode that exists, and a channel that tells of its next change.
type watch struct {
	stat    *zk.Stat
	changed <-chan zk.Event
}

// createAndWatch makes sure that an ephemeral znode exists, and watches it. A znode that is there already was made
// by an attempt whose answer was lost, or by an old session that has yet to expire.
func (s *Session) createAndWatch(path string, data []byte) (watch, error) {
	for {
		_, err := s.conn.Create(path, data, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
		if err != nil && !errors.Is(err, zk.ErrNodeExists) {
			return watch{}, err
		}
		exists, stat, changed, err := s.conn.ExistsW(path)
		if err != nil {
			return watch{}, err
		}
		if exists {
			return watch{stat: stat, changed: changed}, nil
		}
	}
}

// BrokerEpoch returns the epoch of a registered broker.
func (s *Session) BrokerEpoch(ctx context.Context, id int32) (int64, error) {
	n, err := s.get(ctx, brokerPath(id))
	if err != nil {
		return 0, err
	}
	return n.stat.Czxid, nil
}
