package kafkaport

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A route answers one kind of request, in every version from 0.
type route struct {
	key        int16
	maxVersion int16
	layout     field
	answer     func(context.Context, kmsg.Request) kmsg.Response
}

// upToVersion returns the route for the kind of request that answer takes.
func upToVersion[Request kmsg.Request, Response kmsg.Response](
	maxVersion int16, answer func(context.Context, Request) Response,
) route {
	var kind Request
	return route{
		key:        kind.Key(),
		maxVersion: maxVersion,
		layout:     layoutOf(kmsg.Key(kind.Key())),
		answer: func(ctx context.Context, req kmsg.Request) kmsg.Response {
			return answer(ctx, req.(Request))
		},
	}
}

func (s *Server) newRoutes() map[int16]route {
	all := []route{
		// These only read.
		upToVersion(4, s.apiVersions),
		upToVersion(13, s.metadata),
		upToVersion(2, s.describeCluster),
		upToVersion(0, s.describeTopicPartitions),
		upToVersion(4, s.describeConfigs),
		upToVersion(0, s.listReassignments),
		upToVersion(2, s.describeQuorum),

		// These are forwarded to the controller.
		upToVersion(7, s.createTopics),
		upToVersion(6, s.deleteTopics),
		upToVersion(3, s.createPartitions),
		upToVersion(2, s.alterConfigs),
		upToVersion(1, s.incrementalAlterConfigs),
		upToVersion(2, s.electLeaders),
		upToVersion(1, s.alterReassignments),
		upToVersion(0, s.unregisterBroker),

		// These are about messages, which kctl does not store.
		upToVersion(12, refuseProduce),
		upToVersion(12, refuseFetch),
		upToVersion(10, refuseListOffsets),
		upToVersion(6, refuseFindCoordinator),
		upToVersion(5, initProducerID),
		upToVersion(4, describeLogDirs),
	}

	routes := map[int16]route{}
	for _, r := range all {
		routes[r.key] = r
	}
	return routes
}

func (s *Server) apiVersions(context.Context, *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	resp := kmsg.NewPtrApiVersionsResponse()
	for _, key := range slices.Sorted(maps.Keys(s.routes)) {
		resp.ApiKeys = append(resp.ApiKeys, s.routes[key].versions())
	}
	return resp
}

// unsupportedVersion tells a newer client, in version 0, which ApiVersions to ask again with.
func (s *Server) unsupportedVersion() *kmsg.ApiVersionsResponse {
	resp := kmsg.NewPtrApiVersionsResponse()
	resp.ErrorCode = kerr.UnsupportedVersion.Code
	resp.ApiKeys = append(resp.ApiKeys, s.routes[kmsg.ApiVersions.Int16()].versions())
	return resp
}

func (r route) versions() kmsg.ApiVersionsResponseApiKey {
	return kmsg.ApiVersionsResponseApiKey{ApiKey: r.key, MaxVersion: r.maxVersion}
}
