package kafkaport

import (
	"context"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// The kinds of endpoint that DescribeCluster can ask for.
const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

func splitAddr(addr string) (host string, port uint16, ok bool) {
	host, number, _ := net.SplitHostPort(addr)
	n, err := strconv.ParseUint(number, 10, 16)
	return host, uint16(n), err == nil
}

// listBrokers returns the brokers that have a Kafka port, and the one to call the controller.
// As in KRaft that is a broker that forwards: this one if it is active, or else another.
func (s *Server) listBrokers(img *metadata.Image, fencedToo bool) (listed []kmsg.DescribeClusterResponseBroker, controller int32) {
	controller = -1
	for _, b := range img.Brokers() {
		host, port, ok := splitAddr(b.KafkaAddr)
		if !ok || b.Fenced && !fencedToo {
			continue
		}
		entry := kmsg.DescribeClusterResponseBroker{NodeID: b.ID, Host: host, Port: int32(port), IsFenced: b.Fenced}
		if b.Rack != "" {
			entry.Rack = &b.Rack
		}
		listed = append(listed, entry)
		if !b.Fenced && !img.Active(controller) || b.Active() && b.ID == s.opts.Broker {
			controller = b.ID
		}
	}
	return listed, controller
}

func (s *Server) describeCluster(_ context.Context, req *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	resp := kmsg.NewPtrDescribeClusterResponse()
	switch req.EndpointType {
	case brokerEndpoints:
		s.opts.View.Read(func(img *metadata.Image, _ backend.Position) {
			resp.ClusterID = img.Cluster().ID
			resp.Brokers, resp.ControllerID = s.listBrokers(img, req.IncludeFencedBrokers)
		})
	case controllerEndpoints:
		resp.ErrorCode, resp.ErrorMessage = outcome(refuse(kerr.MismatchedEndpointType, "this is a broker, and kctl's controllers have no Kafka port; use --bootstrap-server"))
	default:
		resp.ErrorCode, resp.ErrorMessage = outcome(refuse(kerr.UnsupportedEndpointType, "unknown endpoint type"))
	}
	return resp
}

func (s *Server) unregisterBroker(ctx context.Context, req *kmsg.UnregisterBrokerRequest) *kmsg.UnregisterBrokerResponse {
	results := make([]*api.Result, 1)
	forward(ctx, s, []int32{req.BrokerID}, results, func(ids []int32) (*api.Results, error) { return s.opts.Controller.Unregister(ctx, ids[0]) })
	resp := kmsg.NewPtrUnregisterBrokerResponse()
	resp.ErrorCode, resp.ErrorMessage = outcome(results[0])
	return resp
}
