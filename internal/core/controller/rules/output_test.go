package rules_test

import (
	"fmt"
	"strings"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

func codeText(code int32) string { return fmt.Sprint(code, " ", api.CodeName(code)) }

// refusals prints a line for each result that is not a success.
func refusals(results ...*api.Result) []string {
	var out []string
	for _, r := range results {
		if r.GetCode() != api.NoError {
			out = append(out, codeText(r.Code))
		}
	}
	return out
}

// outline prints a batch as the first letter of each record's key, with a space between groups.
// So "b pp b" is a broker, then two partitions, and then a broker.
func outline(b *metadata.Batch) string {
	var groups []string
	for group := range b.Groups() {
		var letters []byte
		for e := range group {
			letters = append(letters, e.Key[0])
		}
		groups = append(groups, string(letters))
	}
	return strings.Join(groups, " ")
}

func (c *cluster) printBrokers() []string {
	var out []string
	for _, b := range c.img.Brokers() {
		out = append(out, fmt.Sprintf("%d epoch=%d %s", b.ID, b.Epoch, b.State()))
	}
	return out
}

func (c *cluster) printPartitions(name string, fields func(*metadata.Partition) string) []string {
	t := c.img.Topic(name)
	if t == nil {
		return []string{"no such topic"}
	}

	var out []string
	for index, p := range t.Partitions() {
		line := fmt.Sprintf("%s/%d %s", name, index, fields(p))
		if p.Moving() {
			line += fmt.Sprintf(" adding=%s removing=%s", brokerList(p, p.Adding), brokerList(p, p.Removing))
		}
		out = append(out, line)
	}
	return out
}

func leaderAndISR(p *metadata.Partition) string {
	leader := "none"
	if p.Leader() != metadata.NoLeader {
		leader = fmt.Sprint(p.Leader())
	}
	return fmt.Sprintf("leader=%s isr=%s", leader, brokerList(p, p.ISR))
}

func everyField(p *metadata.Partition) string {
	return fmt.Sprintf("%s replicas=%s leader-epoch=%d partition-epoch=%d",
		leaderAndISR(p), brokerList(p, p.All()), p.LeaderEpoch, p.PartitionEpoch)
}

// brokerList prints "1:2:3".
func brokerList(p *metadata.Partition, set metadata.Set) string {
	var ids []string
	for _, id := range p.Brokers(set) {
		ids = append(ids, fmt.Sprint(id))
	}
	return strings.Join(ids, ":")
}
