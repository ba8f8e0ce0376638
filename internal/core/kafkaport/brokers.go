package kafkaport

import (
	"context"
	"net"
	"slices"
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

type listedBroker = kmsg.DescribeClusterResponseBroker

func splitAddr(addr string) (host string, port uint16, ok bool) {
	host, number, _ := net.SplitHostPort(addr)
	n, err := strconv.ParseUint(number, 10, 16)
	return host, uint16(n), err == nil
}

// listBrokers returns the brokers that have a Kafka port, fenced ones too.
func listBrokers(img *metadata.Image) []listedBroker {
	var listed []listedBroker
	for _, b := range img.Brokers() {
		host, port, ok := splitAddr(b.KafkaAddr)
		if !ok {
			continue
		}
		entry := listedBroker{NodeID: b.ID, Host: host, Port: int32(port), IsFenced: b.Fenced}
		if b.Rack != "" {
			entry.Rack = &b.Rack
		}
		listed = append(listed, entry)
	}
	return listed
}

func withoutFenced(brokers []listedBroker) []listedBroker {
	return slices.DeleteFunc(brokers, func(b listedBroker) bool { return b.IsFenced })
}

// controllerID returns the broker to which clients are to send changes, or -1. As in KRaft, that is not the
// controller but a broker that forwards to it: this one if it is active, or else another that is not fenced.
func (s *Server) controllerID(img *metadata.Image, brokers []listedBroker) int32 {
	chosen := int32(-1)
	for _, b := range brokers {
		if b.NodeID == s.opts.Broker && img.Active(b.NodeID) {
			return b.NodeID
		}
		// A broker that is shutting down is chosen only until an active one is found.
		if !b.IsFenced && !img.Active(chosen) {
			chosen = b.NodeID
		}
	}
	return chosen
}

func (s *Server) describeCluster(_ context.Context, req *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	resp := kmsg.NewPtrDescribeClusterResponse()
	if refusal := checkEndpointType(req.EndpointType); refusal != nil {
		resp.ErrorCode, resp.ErrorMessage = outcome(refusal)
		return resp
	}

	s.opts.View.Read(func(img *metadata.Image, _ backend.Position) {
		resp.ClusterID = img.Cluster().ID
		resp.Brokers = listBrokers(img)
		resp.ControllerID = s.controllerID(img, resp.Brokers)
	})
	if !req.IncludeFencedBrokers {
		resp.Brokers = withoutFenced(resp.Brokers)
	}
	return resp
}

func checkEndpointType(kind int8) *api.Result {
	switch kind {
	case brokerEndpoints:
		return nil
	case controllerEndpoints:
		return refuse(kerr.MismatchedEndpointType,
			"this is a broker, and kctl's controllers have no Kafka port; use --bootstrap-server")
	default:
		return refuse(kerr.UnsupportedEndpointType, "unknown endpoint type")
	}
}

func (s *Server) unregisterBroker(
	ctx context.Context, req *kmsg.UnregisterBrokerRequest,
) *kmsg.UnregisterBrokerResponse {
	results := make([]*api.Result, 1)
	forward(ctx, s, []int32{req.BrokerID}, results, func(ids []int32) (*api.Results, error) {
		return s.opts.Controller.Unregister(ctx, ids[0])
	})

	resp := kmsg.NewPtrUnregisterBrokerResponse()
	resp.ErrorCode, resp.ErrorMessage = outcome(results[0])
	return resp
}
