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
	key, maxVersion int16
	layout          field
	answer          func(context.Context, kmsg.Request) kmsg.Response
}

func handle[Request kmsg.Request, Response kmsg.Response](maxVersion int16, answer func(context.Context, Request) Response) route {
	var kind Request
	return route{kind.Key(), maxVersion, layoutOf(kmsg.Key(kind.Key())), func(ctx context.Context, req kmsg.Request) kmsg.Response {
		return answer(ctx, req.(Request))
	}}
}

func (s *Server) newRoutes() map[int16]route {
	routes := map[int16]route{}
	for _, r := range []route{
		handle(4, s.apiVersions),
		handle(13, s.metadata),
		handle(2, s.describeCluster),
		handle(0, s.describeTopicPartitions),
		handle(4, s.describeConfigs),
		handle(0, s.listReassignments),
		handle(2, s.describeQuorum),

		handle(7, s.createTopics),
		handle(6, s.deleteTopics),
		handle(3, s.createPartitions),
		handle(2, s.alterConfigs),
		handle(1, s.incrementalAlterConfigs),
		handle(2, s.electLeaders),
		handle(1, s.alterReassignments),
		handle(0, s.unregisterBroker),

		handle(12, refuseProduce),
		handle(12, refuseFetch),
		handle(10, refuseListOffsets),
		handle(6, refuseFindCoordinator),
		handle(5, initProducerID),
		handle(4, describeLogDirs),
	} {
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
