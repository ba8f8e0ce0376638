package rules

import (
	"maps"
	"slices"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/topicconfig"
)

// ConfigureTopics changes topics' configs.
func (d *Decision) ConfigureTopics(req *api.ConfigureTopicsRequest) []*api.Result {
	topics, results := resolveTopics(d.img, req.Topics)
	for i, change := range req.Topics {
		if topics[i] == nil {
			continue
		}
		record := topics[i].TopicRecord
		record.Configs, results[i] = changedConfigs(record.Configs, change)
		if results[i] == nil && !req.ValidateOnly && !maps.Equal(record.Configs, topics[i].Configs) {
			d.batch.SetTopic(record)
		}
	}
	return results
}

func changedConfigs(old map[string]string, change *api.ConfigChange) (map[string]string, *api.Result) {
	configs := map[string]string{}
	if !change.Replace {
		maps.Copy(configs, old)
	}
	for _, name := range change.Unset {
		delete(configs, name)
	}
	maps.Copy(configs, change.Set)
	for _, name := range slices.Sorted(maps.Keys(change.Append)) {
		if err := topicconfig.Append(configs, name, change.Append[name]); err != nil {
			return nil, invalidConfig(err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(change.Subtract)) {
		if err := topicconfig.Subtract(configs, name, change.Subtract[name]); err != nil {
			return nil, invalidConfig(err)
		}
	}
	return configs, checkConfigs(configs)
}

func checkConfigs(configs map[string]string) *api.Result {
	if err := topicconfig.Check(configs); err != nil {
		return invalidConfig(err)
	}
	return nil
}

func invalidConfig(err error) *api.Result { return api.Refuse(api.InvalidConfig, "%v", err) }
