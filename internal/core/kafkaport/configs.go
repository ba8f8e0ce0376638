package kafkaport

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/topicname"
)

// A resource is Kafka's word for something that has configs, such as a topic or a broker.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

func unsupportedResource() *api.Result {
	return refuse(kerr.InvalidRequest, "kctl has configs for topics only")
}

// An alteration is what AlterConfigs or IncrementalAlterConfigs asks for one resource.
type alteration struct {
	resource resource
	edits    []edit
	// replace says that every config that the edits do not set is unset.
	replace bool
}

type edit = kmsg.IncrementalAlterConfigsRequestResourceConfig

func (s *Server) alterConfigs(ctx context.Context, req *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	asked := make([]alteration, len(req.Resources))
	for i, r := range req.Resources {
		asked[i] = alteration{resource: resource{r.ResourceType, r.ResourceName}, replace: true}
		for _, c := range r.Configs {
			asked[i].edits = append(asked[i].edits, edit{Name: c.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: c.Value})
		}
	}

	resp := kmsg.NewPtrAlterConfigsResponse()
	resp.Resources = s.configure(ctx, asked, req.ValidateOnly)
	return resp
}

func (s *Server) incrementalAlterConfigs(
	ctx context.Context, req *kmsg.IncrementalAlterConfigsRequest,
) *kmsg.IncrementalAlterConfigsResponse {
	asked := make([]alteration, len(req.Resources))
	for i, r := range req.Resources {
		asked[i] = alteration{resource: resource{r.ResourceType, r.ResourceName}, edits: r.Configs}
	}

	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for _, answer := range s.configure(ctx, asked, req.ValidateOnly) {
		resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource(answer))
	}
	return resp
}

func (s *Server) configure(
	ctx context.Context, asked []alteration, validateOnly bool,
) []kmsg.AlterConfigsResponseResource {
	asked, results := distinct(asked, func(a alteration) resource { return a.resource })
	changes := make([]*api.ConfigChange, len(asked))
	for i, a := range asked {
		if results[i] == nil {
			changes[i], results[i] = a.changeOrResult()
		}
	}

	forward(ctx, s, changes, results, func(changes []*api.ConfigChange) (*api.Results, error) {
		req := &api.ConfigureTopicsRequest{Topics: changes, ValidateOnly: validateOnly}
		return s.opts.Controller.ConfigureTopics(ctx, req)
	})

	answers := make([]kmsg.AlterConfigsResponseResource, len(asked))
	for i, a := range asked {
		answers[i].ResourceType = a.resource.kind
		answers[i].ResourceName = a.resource.name
		answers[i].ErrorCode, answers[i].ErrorMessage = outcome(results[i])
	}
	return answers
}

// changeOrResult returns either the change to send to the controller, or the result if the controller is not needed.
func (a alteration) changeOrResult() (*api.ConfigChange, *api.Result) {
	switch a.resource.kind {
	case kmsg.ConfigResourceTypeTopic:
		if topicname.Check(a.resource.name) != nil {
			return nil, refuse(kerr.InvalidTopicException, "no topic can have this name")
		}
		if refusal := a.checkEdits(); refusal != nil {
			return nil, refusal
		}
		return a.topicChange(), nil

	case kmsg.ConfigResourceTypeBroker:
		if refusal := a.checkEdits(); refusal != nil {
			return nil, refusal
		}
		// The reassignment tool sets and clears throttles. kctl copies no messages, so it keeps within any throttle.
		return nil, &api.Result{Code: api.NoError}

	default:
		return nil, unsupportedResource()
	}
}

func (a alteration) checkEdits() *api.Result {
	seen := map[string]bool{}
	for _, e := range a.edits {
		if seen[e.Name] {
			return refuse(kerr.InvalidRequest, "a config is named twice: "+e.Name)
		}
		seen[e.Name] = true

		if refusal := checkEdit(a.resource.kind, e); refusal != nil {
			return refusal
		}
	}
	return nil
}

func checkEdit(kind kmsg.ConfigResourceType, e edit) *api.Result {
	ofBroker := kind == kmsg.ConfigResourceTypeBroker
	switch {
	case e.Op < kmsg.IncrementalAlterConfigOpSet || e.Op > kmsg.IncrementalAlterConfigOpSubtract:
		return refuse(kerr.InvalidRequest, "unknown operation on the config "+e.Name)
	case e.Op == kmsg.IncrementalAlterConfigOpDelete:
		return nil
	case e.Value == nil:
		return refuse(kerr.InvalidRequest, "a config has no value: "+e.Name)
	case ofBroker && e.Op != kmsg.IncrementalAlterConfigOpSet:
		return refuse(kerr.InvalidConfig, "kctl's brokers have no list to append to or subtract from")
	case ofBroker && !isThrottle(e.Name):
		return refuse(kerr.InvalidConfig, "kctl's brokers have no configs, so it cannot set "+e.Name)
	}
	return nil
}

func isThrottle(config string) bool {
	return config == "leader.replication.throttled.rate" ||
		config == "follower.replication.throttled.rate" ||
		config == "replica.alter.log.dirs.io.max.bytes.per.second"
}

func (a alteration) topicChange() *api.ConfigChange {
	change := &api.ConfigChange{
		Topic:    &api.TopicRef{Name: toUTF8(a.resource.name)},
		Set:      map[string]string{},
		Append:   map[string]string{},
		Subtract: map[string]string{},
		Replace:  a.replace,
	}
	for _, e := range a.edits {
		name := toUTF8(e.Name)
		switch e.Op {
		case kmsg.IncrementalAlterConfigOpDelete:
			change.Unset = append(change.Unset, name)
		case kmsg.IncrementalAlterConfigOpAppend:
			change.Append[name] = toUTF8(*e.Value)
		case kmsg.IncrementalAlterConfigOpSubtract:
			change.Subtract[name] = toUTF8(*e.Value)
		default:
			change.Set[name] = toUTF8(*e.Value)
		}
	}
	return change
}
