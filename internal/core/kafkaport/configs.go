package kafkaport

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/topicname"
)

type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

func unsupportedResource() *api.Result {
	return refuse(kerr.InvalidRequest, "kctl has configs for topics only")
}

// An alteration is what either kind of request asks for one resource.
type alteration struct {
	resource
	edits []edit
}

type edit = kmsg.IncrementalAlterConfigsRequestResourceConfig

func (s *Server) alterConfigs(ctx context.Context, req *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	asked := make([]alteration, len(req.Resources))
	for i, r := range req.Resources {
		asked[i].resource = resource{r.ResourceType, r.ResourceName}
		for _, c := range r.Configs {
			asked[i].edits = append(asked[i].edits, edit{Name: c.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: c.Value})
		}
	}
	resp := kmsg.NewPtrAlterConfigsResponse()
	resp.Resources = s.configure(ctx, asked, true, req.ValidateOnly)
	return resp
}

func (s *Server) incrementalAlterConfigs(ctx context.Context, req *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	asked := make([]alteration, len(req.Resources))
	for i, r := range req.Resources {
		asked[i] = alteration{resource{r.ResourceType, r.ResourceName}, r.Configs}
	}
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for _, out := range s.configure(ctx, asked, false, req.ValidateOnly) {
		resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource(out))
	}
	return resp
}

func (s *Server) configure(ctx context.Context, asked []alteration, replace, validateOnly bool) (outs []kmsg.AlterConfigsResponseResource) {
	asked, results := distinct(asked, func(a alteration) resource { return a.resource })
	changes := make([]*api.ConfigChange, len(asked))
	for i, a := range asked {
		results[i] = cmp.Or(results[i], a.settle())
		if results[i] == nil {
			changes[i] = a.change(replace)
		}
	}
	forward(ctx, s, changes, results, func(changes []*api.ConfigChange) (*api.Results, error) {
		return s.opts.Controller.ConfigureTopics(ctx, &api.ConfigureTopicsRequest{Topics: changes, ValidateOnly: validateOnly})
	})
	for i, a := range asked {
		code, message := outcome(results[i])
		outs = append(outs, kmsg.AlterConfigsResponseResource{ErrorCode: code, ErrorMessage: message, ResourceType: a.kind, ResourceName: a.name})
	}
	return outs
}

// settle returns the result of an alteration that needs no controller, and otherwise nil.
func (a alteration) settle() *api.Result {
	broker := a.kind == kmsg.ConfigResourceTypeBroker
	if !broker && a.kind != kmsg.ConfigResourceTypeTopic {
		return unsupportedResource()
	}
	if !broker && topicname.Check(a.name) != nil {
		return refuse(kerr.InvalidTopicException, "no topic can have this name")
	}
	seen := map[string]bool{}
	for _, e := range a.edits {
		deletes := e.Op == kmsg.IncrementalAlterConfigOpDelete
		switch {
		case seen[e.Name]:
			return refuse(kerr.InvalidRequest, "a config is named twice: "+e.Name)
		case e.Op < kmsg.IncrementalAlterConfigOpSet || e.Op > kmsg.IncrementalAlterConfigOpSubtract:
			return refuse(kerr.InvalidRequest, "unknown operation on the config "+e.Name)
		case e.Value == nil && !deletes:
			return refuse(kerr.InvalidRequest, "a config has no value: "+e.Name)
		case broker && !deletes && e.Op != kmsg.IncrementalAlterConfigOpSet:
			return refuse(kerr.InvalidConfig, "kctl's brokers have no list to append to or subtract from")
		case broker && !deletes && !isThrottle(e.Name):
			return refuse(kerr.InvalidConfig, "kctl's brokers have no configs, so it cannot set "+e.Name)
		}
		seen[e.Name] = true
	}
	if broker {
		// The reassignment tool sets and clears throttles. With nothing to copy, every throttle is kept to.
		return &api.Result{}
	}
	return nil
}

func isThrottle(key string) bool {
	return key == "leader.replication.throttled.rate" || key == "follower.replication.throttled.rate" || key == "replica.alter.log.dirs.io.max.bytes.per.second"
}

func (a alteration) change(replace bool) *api.ConfigChange {
	change := &api.ConfigChange{
		Topic:    &api.TopicRef{Name: text(a.name)},
		Set:      map[string]string{},
		Append:   map[string]string{},
		Subtract: map[string]string{},
		Replace:  replace,
	}
	for _, e := range a.edits {
		key := text(e.Name)
		switch e.Op {
		case kmsg.IncrementalAlterConfigOpDelete:
			change.Unset = append(change.Unset, key)
		case kmsg.IncrementalAlterConfigOpAppend:
			change.Append[key] = text(*e.Value)
		case kmsg.IncrementalAlterConfigOpSubtract:
			change.Subtract[key] = text(*e.Value)
		default:
			change.Set[key] = text(*e.Value)
		}
	}
	return change
}
