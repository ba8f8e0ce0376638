package topology

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// A Summary is what was understood of a source, as kctl topology inspect shows it.
type Summary struct {
	Format          Format  `json:"format"`
	Topics          int     `json:"topics"`
	Partitions      int     `json:"partitions"`
	Brokers         []int32 `json:"brokers"`
	Leaderless      int     `json:"leaderless"`
	UnderReplicated int     `json:"under_replicated"`
	// Racks has the brokers in each rack, and ReplicationFactors the count of partitions with each.
	Racks              map[string][]int32 `json:"racks"`
	ReplicationFactors map[int32]int      `json:"replication_factors"`
	PerBroker          []BrokerLoad       `json:"per_broker"`
	Busiest            int32              `json:"busiest_broker"`
	Warnings           []string           `json:"warnings"`
}

// BrokerLoad is what a broker holds in a healthy cluster, where each first replica leads.
type BrokerLoad struct {
	ID          int32  `json:"id"`
	Rack        string `json:"rack,omitempty"`
	Replicas    int    `json:"replicas"`
	Leaderships int    `json:"leaderships"`
	// SoleReplicas counts the partitions that go offline with the broker.
	SoleReplicas int `json:"sole_replicas"`
}

// Busiest returns the broker that is the first replica of the most partitions, the lowest of
// equals, or -1 if there are no brokers.
func (t *Topology) Busiest() int32 { return busiest(t.loads()) }

func busiest(loads []BrokerLoad) int32 {
	if len(loads) == 0 {
		return -1
	}
	return slices.MaxFunc(loads, func(a, b BrokerLoad) int { return cmp.Compare(a.Leaderships, b.Leaderships) }).ID
}

func (t *Topology) loads() []BrokerLoad {
	loads := make([]BrokerLoad, len(t.Brokers))
	byID := make(map[int32]*BrokerLoad, len(loads))
	for i, b := range t.Brokers {
		loads[i] = BrokerLoad{ID: b.ID, Rack: b.Rack}
		byID[b.ID] = &loads[i]
	}
	for _, topic := range t.Topics {
		for _, replicas := range topic.Assignment.All() {
			for i, id := range replicas {
				load := byID[id]
				if load == nil {
					continue
				}
				load.Replicas++
				if i == 0 {
					load.Leaderships++
				}
				if len(replicas) == 1 {
					load.SoleReplicas++
				}
			}
		}
	}
	return loads
}

// Summary counts what the listing holds. In its JSON no list or map is null.
func (l *Listing) Summary() Summary {
	t := l.Topology
	s := Summary{
		Format: l.Format, Topics: len(t.Topics), Partitions: t.Partitions(), Brokers: []int32{},
		Leaderless: l.Leaderless, UnderReplicated: l.UnderReplicated,
		Racks: map[string][]int32{}, ReplicationFactors: map[int32]int{},
		PerBroker: t.loads(), Warnings: append([]string{}, l.Warnings...),
	}
	s.Busiest = busiest(s.PerBroker)
	for _, b := range t.Brokers {
		s.Brokers = append(s.Brokers, b.ID)
		if b.Rack != "" {
			s.Racks[b.Rack] = append(s.Racks[b.Rack], b.ID)
		}
	}
	for _, topic := range t.Topics {
		for _, size := range topic.Assignment.Sizes {
			s.ReplicationFactors[size]++
		}
	}
	return s
}

// WriteText writes the summary for people. It leaves out the warnings, which belong on standard error.
func (s Summary) WriteText(w io.Writer) error {
	var factors []string
	for _, n := range slices.Sorted(maps.Keys(s.ReplicationFactors)) {
		factors = append(factors, fmt.Sprintf("%d (%s)", n, plural(s.ReplicationFactors[n], "partition")))
	}
	brokers, health := commas(len(s.Brokers)), fmt.Sprintf("%s leaderless, %s under-replicated", commas(s.Leaderless), commas(s.UnderReplicated))
	if len(s.Racks) > 0 {
		brokers += " in " + plural(len(s.Racks), "rack")
	}
	if s.Format == FormatPlan {
		health = "not given by a plan"
	}
	tw := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(tw, "Format:\t%s\nTopics:\t%s\nPartitions:\t%s\nBrokers:\t%s\n", s.Format, commas(s.Topics), commas(s.Partitions), brokers)
	fmt.Fprintf(tw, "Replication factor:\t%s\nHealth when listed:\t%s\nBusiest broker:\t%d\n\n", strings.Join(factors, ", "), health, s.Busiest)
	fmt.Fprintln(tw, "BROKER\tRACK\tREPLICAS\tLEADERSHIPS\tSOLE REPLICAS")
	for _, b := range s.PerBroker {
		rack := cmp.Or(b.Rack, "-")
		if strings.ContainsFunc(rack, func(r rune) bool { return !unicode.IsPrint(r) }) {
			rack = strconv.Quote(rack)
		}
		fmt.Fprintf(tw, "%d\t%s\t%s\t%s\t%s\n", b.ID, rack, commas(b.Replicas), commas(b.Leaderships), commas(b.SoleReplicas))
	}
	return tw.Flush()
}
