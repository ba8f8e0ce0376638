package rules

import (
	"slices"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// A topicItem is an item of a request that is about one existing topic.
type topicItem interface{ GetTopic() *api.TopicRef }

// resolveTopics returns for each item either its topic or a refusal.
func resolveTopics[Item topicItem](img *metadata.Image, items []Item) ([]*metadata.Topic, []*api.Result) {
	topics := make([]*metadata.Topic, len(items))
	results := make([]*api.Result, len(items))
	timesNamed := map[*metadata.Topic]int{}
	for i, item := range items {
		topics[i], results[i] = resolveTopic(img, item.GetTopic())
		timesNamed[topics[i]]++
	}

	for i, t := range topics {
		if t != nil && timesNamed[t] > 1 {
			topics[i] = nil
			results[i] = api.Refuse(api.InvalidRequest, "topic %s is named twice", t.Name)
		}
	}
	return topics, results
}

func resolveTopic(img *metadata.Image, ref *api.TopicRef) (*metadata.Topic, *api.Result) {
	if id, byID := metadata.ParseTopicID(ref.GetId()); byID {
		if t := img.TopicByID(id); t != nil {
			return t, nil
		}
		return nil, unknownTopicID(id)
	}

	if t := img.Topic(ref.GetName()); t != nil {
		return t, nil
	}
	return nil, unknownTopic(ref.GetName())
}

func unknownTopic(name string) *api.Result {
	return api.Refuse(api.UnknownTopicOrPartition, "topic %.300s does not exist", name)
}

func unknownTopicID(id metadata.TopicID) *api.Result {
	return api.Refuse(api.UnknownTopicID, "no topic has the id %s", id)
}

// refuseAll gives every item of a request the same refusal.
func refuseAll(refusal *api.Result, items int) []*api.Result {
	return slices.Repeat([]*api.Result{refusal}, items)
}
