package kafkaport

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/topicconfig"
)

type (
	configEntry   = kmsg.DescribeConfigsResponseResourceConfig
	configSynonym = kmsg.DescribeConfigsResponseResourceConfigConfigSynonym
)

func (s *Server) describeConfigs(_ context.Context, req *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsResponse {
	resources, _ := distinct(req.Resources, func(r kmsg.DescribeConfigsRequestResource) resource {
		return resource{kind: r.ResourceType, name: r.ResourceName}
	})
	lister := &configLister{uncleanElection: s.opts.UncleanElection, withSynonyms: req.IncludeSynonyms}

	resp := kmsg.NewPtrDescribeConfigsResponse()
	s.opts.View.Read(func(img *metadata.Image, _ backend.Position) {
		for _, asked := range resources {
			resp.Resources = append(resp.Resources, describeResource(img, asked, lister))
		}
	})
	return resp
}

func describeResource(
	img *metadata.Image, asked kmsg.DescribeConfigsRequestResource, lister *configLister,
) kmsg.DescribeConfigsResponseResource {
	out := kmsg.DescribeConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
	switch asked.ResourceType {
	case kmsg.ConfigResourceTypeTopic:
		t, code := topicRef{name: asked.ResourceName}.find(img)
		out.ErrorCode = code
		if t != nil {
			out.Configs = onlyNamed(lister.list(t.Configs), asked.ConfigNames)
		}
	case kmsg.ConfigResourceTypeBroker:
		out.ErrorCode, out.ErrorMessage = outcome(checkBrokerName(asked.ResourceName))
	default:
		out.ErrorCode, out.ErrorMessage = outcome(unsupportedResource())
	}
	return out
}

// checkBrokerName accepts a broker's id, or no name, which stands for all brokers.
func checkBrokerName(name string) *api.Result {
	if name == "" {
		return nil
	}
	if _, err := strconv.ParseInt(name, 10, 32); err != nil {
		return refuse(kerr.InvalidRequest, "a broker is named by its id, and not by "+toUTF8(name))
	}
	return nil
}

// onlyNamed keeps the configs that a client asks for. A client that gives no names asks for all.
func onlyNamed(all []configEntry, names []string) []configEntry {
	if len(names) == 0 {
		return all
	}
	var named []configEntry
	for _, c := range all {
		if slices.Contains(names, c.Name) {
			named = append(named, c)
		}
	}
	return named
}

// A configLister lists topics' configs as Kafka does: all of them, whether they are set or not.
type configLister struct {
	withSynonyms    bool
	uncleanElection bool
	// defaults is shared by the topics that set nothing, since one reply may hold many thousands.
	defaults []configEntry
}

// list returns all configs of a topic, given those that it sets. The caller must not change them.
func (l *configLister) list(own map[string]string) []configEntry {
	if len(own) > 0 {
		return l.entries(own)
	}
	if l.defaults == nil {
		l.defaults = l.entries(nil)
	}
	return l.defaults
}

func (l *configLister) entries(own map[string]string) []configEntry {
	var entries []configEntry
	for c := range topicconfig.All() {
		_, set := own[c.Name]
		if set || !c.Internal {
			entries = append(entries, l.entry(c, own))
		}
	}
	return entries
}

func (l *configLister) entry(c topicconfig.Config, own map[string]string) configEntry {
	entry := configEntry{Name: c.Name, Value: new(c.Default), Source: kmsg.ConfigSourceDefaultConfig, ConfigType: c.Type()}
	synonyms := l.synonyms(c, own)
	if len(synonyms) > 0 {
		entry.Value = synonyms[0].Value
		entry.Source = synonyms[0].Source
	}
	entry.IsDefault = entry.Source == kmsg.ConfigSourceDefaultConfig
	if l.withSynonyms {
		entry.ConfigSynonyms = synonyms
	}
	return entry
}

// synonyms returns each place that gives the config a value. The first is the one that counts.
func (l *configLister) synonyms(c topicconfig.Config, own map[string]string) []configSynonym {
	var synonyms []configSynonym
	add := func(name, value string, source kmsg.ConfigSource) {
		synonyms = append(synonyms, configSynonym{Name: name, Value: &value, Source: source})
	}

	if value, set := own[c.Name]; set {
		add(c.Name, c.Canonical(value), kmsg.ConfigSourceDynamicTopicConfig)
	}
	if c.Name == topicconfig.UncleanElection && l.uncleanElection {
		add(c.Synonym, "true", kmsg.ConfigSourceStaticBrokerConfig)
	}
	if c.Synonym != "" {
		add(c.Synonym, c.Default, kmsg.ConfigSourceDefaultConfig)
	}
	return synonyms
}
