package kafkaport

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kctl/kctl/internal/core/api"
)

// distinct keeps the first item of each key. It also returns a result for each item that it keeps:
// a refusal if the key was repeated, and otherwise nil.
func distinct[Item any, Key comparable](items []Item, keyOf func(Item) Key) (kept []Item, results []*api.Result) {
	indexOf := map[Key]int{}
	twice := refuse(kerr.InvalidRequest, "the request names this more than once")
	for _, item := range items {
		key := keyOf(item)
		if i, repeated := indexOf[key]; repeated {
			results[i] = twice
			continue
		}
		indexOf[key] = len(kept)
		kept = append(kept, item)
		results = append(results, nil)
	}
	return kept, results
}

func refuse(kind *kerr.Error, why string) *api.Result {
	return &api.Result{Code: int32(kind.Code), Message: why}
}

func unknownTopic() *api.Result {
	return refuse(kerr.UnknownTopicOrPartition, "the topic does not exist")
}

// outcome converts a result for the wire. It cuts the message short, since a string may have to fit in 32 KiB.
func outcome(r *api.Result) (code int16, message *string) {
	if r.GetCode() == api.NoError {
		return api.NoError, nil
	}
	return int16(r.Code), new(fmt.Sprintf("%.1000s", r.Message))
}

// toUTF8 replaces what is not UTF-8, as Kafka does. Protobuf would refuse the whole request for it.
func toUTF8(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
