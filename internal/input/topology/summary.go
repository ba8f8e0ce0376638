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
	// Racks has the brokers in each rack.
	Racks map[string][]int32 `json:"racks"`
	// ReplicationFactors counts the partitions that have each number of replicas.
	ReplicationFactors map[int32]int `json:"replication_factors"`
	PerBroker          []BrokerLoad  `json:"per_broker"`
	Busiest            int32         `json:"busiest_broker"`
	Warnings           []string      `json:"warnings"`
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

// Busiest returns the broker that is the first replica of the most partitions, or -1 if there are no brokers.
// Of several such brokers, it returns the one with the lowest id.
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
			addPartition(byID, replicas)
		}
	}
	return loads
}

// addPartition counts one partition towards the load of each broker that holds it.
func addPartition(loads map[int32]*BrokerLoad, replicas []int32) {
	for i, id := range replicas {
		load := loads[id]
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

// Summary counts what the listing holds. In its JSON no list or map is null.
func (l *Listing) Summary() Summary {
	t := l.Topology
	loads := t.loads()
	s := Summary{
		Format:             l.Format,
		Topics:             len(t.Topics),
		Partitions:         t.Partitions(),
		Brokers:            []int32{},
		Leaderless:         l.Leaderless,
		UnderReplicated:    l.UnderReplicated,
		Racks:              map[string][]int32{},
		ReplicationFactors: map[int32]int{},
		PerBroker:          loads,
		Busiest:            busiest(loads),
		Warnings:           append([]string{}, l.Warnings...),
	}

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
	tw := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(tw, "Format:\t%s\n", s.Format)
	fmt.Fprintf(tw, "Topics:\t%s\n", withCommas(s.Topics))
	fmt.Fprintf(tw, "Partitions:\t%s\n", withCommas(s.Partitions))
	fmt.Fprintf(tw, "Brokers:\t%s\n", s.brokersText())
	fmt.Fprintf(tw, "Replication factor:\t%s\n", s.replicationText())
	fmt.Fprintf(tw, "Health when listed:\t%s\n", s.healthText())
	fmt.Fprintf(tw, "Busiest broker:\t%d\n", s.Busiest)

	fmt.Fprintln(tw)
	fmt.Fprintln(tw, "BROKER\tRACK\tREPLICAS\tLEADERSHIPS\tSOLE REPLICAS")
	for _, b := range s.PerBroker {
		fmt.Fprintf(tw, "%d\t%s\t%s\t%s\t%s\n",
			b.ID, rackText(b.Rack), withCommas(b.Replicas), withCommas(b.Leaderships), withCommas(b.SoleReplicas))
	}
	return tw.Flush()
}

func (s Summary) brokersText() string {
	text := withCommas(len(s.Brokers))
	if len(s.Racks) > 0 {
		text += " in " + plural(len(s.Racks), "rack")
	}
	return text
}

func (s Summary) replicationText() string {
	var items []string
	for _, factor := range slices.Sorted(maps.Keys(s.ReplicationFactors)) {
		items = append(items, fmt.Sprintf("%d (%s)", factor, plural(s.ReplicationFactors[factor], "partition")))
	}
	return strings.Join(items, ", ")
}

func (s Summary) healthText() string {
	if s.Format == FormatPlan {
		return "not given by a plan"
	}
	return fmt.Sprintf("%s leaderless, %s under-replicated", withCommas(s.Leaderless), withCommas(s.UnderReplicated))
}

// rackText quotes a rack that has characters which a terminal might obey.
func rackText(rack string) string {
	for _, r := range rack {
		if !unicode.IsPrint(r) {
			return strconv.Quote(rack)
		}
	}
	return cmp.Or(rack, "-")
}
