package topology

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var legalName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

// wantCreatable checks what a controller would, apart from the code under test.
func wantCreatable(t *testing.T, top *Topology) {
	t.Helper()
	brokers := map[int32]bool{}
	for i, b := range top.Brokers {
		if brokers[b.ID] = true; b.ID < 0 || i > 0 && top.Brokers[i-1].ID >= b.ID {
			t.Fatalf("brokers %v", top.Brokers)
		}
	}
	names := map[string]bool{}
	for i, topic := range top.Topics {
		name := strings.ReplaceAll(topic.Name, ".", "_")
		if !legalName.MatchString(topic.Name) || strings.Trim(topic.Name, ".") == "" && len(name) < 3 || names[name] {
			t.Fatalf("topic name %q", topic.Name)
		}
		if names[name] = true; topic.Assignment.Len() == 0 || i > 0 && top.Topics[i-1].Name >= topic.Name {
			t.Fatalf("topic %q is empty or out of order", topic.Name)
		}
		for _, replicas := range topic.Assignment.All() {
			wantReplicas(t, replicas)
			if slices.ContainsFunc(replicas, func(id int32) bool { return !brokers[id] }) {
				t.Fatalf("replicas %v on brokers %v", replicas, top.Brokers)
			}
		}
	}
}

func wantReplicas(t *testing.T, replicas []int32) {
	t.Helper()
	if n := len(replicas); n == 0 || n > 64 || len(slices.Compact(slices.Sorted(slices.Values(replicas)))) != n || slices.Min(replicas) < 0 {
		t.Fatalf("replicas %v", replicas)
	}
}

func addSamples(f *testing.F) {
	for _, row := range samples(f) {
		f.Add(sample(f, row[0]))
	}
	f.Add("\x1b[1mTopic:\u00a0a Partition: 0 Leader: 1 Replicas: [3, 1] Isr: 1 Adding Replicas: 3 Observers: MarkedForDeletion: true\r\n")
}

func FuzzLoad(f *testing.F) {
	addSamples(f)
	f.Fuzz(func(t *testing.T, text string) {
		l, err := loadText(t, text)
		if err != nil {
			wantInputError(t, err, "standard input: ")
			return
		}
		wantCreatable(t, l.Topology)
		if s := l.Summary(); s.Partitions < max(1, s.Leaderless, s.UnderReplicated) || !slices.Contains(s.Brokers, s.Busiest) {
			t.Fatalf("summary %+v", s)
		}
		scaled, err := l.Topology.Scale(3)
		if err != nil {
			t.Fatal(err)
		}
		wantCreatable(t, scaled)
	})
}

func FuzzReadPlan(f *testing.F) {
	addSamples(f)
	f.Add(planOf(planRow("a", 1, "1,2"), planRow("a", 0, "3")))
	f.Fuzz(func(t *testing.T, text string) {
		moves, err := LoadPlan(t.Context(), "-", strings.NewReader(text))
		if err != nil || len(moves) == 0 {
			wantInputError(t, err, "")
		}
		for i, m := range moves {
			wantReplicas(t, m.Replicas)
			if !legalName.MatchString(m.Topic) || m.Partition < 0 || i > 0 && moves[i-1].Topic == m.Topic && moves[i-1].Partition >= m.Partition {
				t.Fatalf("moves %v", moves)
			}
		}
	})
}
