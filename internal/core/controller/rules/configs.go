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
	for i, t := range topics {
		if t == nil {
			continue
		}
		configs, err := changedConfigs(t.Configs, req.Topics[i])
		if err != nil {
			results[i] = invalidConfig(err)
			continue
		}
		if req.ValidateOnly || maps.Equal(configs, t.Configs) {
			continue
		}

		record := t.TopicRecord
		record.Configs = configs
		d.batch.SetTopic(record)
	}
	return results
}

// changedConfigs returns a copy of old with a change made, or says why the result would not be valid.
func changedConfigs(old map[string]string, change *api.ConfigChange) (map[string]string, error) {
	configs := map[string]string{}
	if !change.Replace {
		maps.Copy(configs, old)
	}
	for _, name := range change.Unset {
		delete(configs, name)
	}
	maps.Copy(configs, change.Set)

	// The names are sorted, so that a request with several mistakes is always refused for the same one.
	for _, name := range slices.Sorted(maps.Keys(change.Append)) {
		if err := topicconfig.Append(configs, name, change.Append[name]); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(change.Subtract)) {
		if err := topicconfig.Subtract(configs, name, change.Subtract[name]); err != nil {
			return nil, err
		}
	}
	return configs, topicconfig.Check(configs)
}

func invalidConfig(err error) *api.Result { return api.Refuse(api.InvalidConfig, "%v", err) }
