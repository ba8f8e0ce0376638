package topology

import (
	"slices"
	"strings"
	"testing"
)

func addSamples(f *testing.F) {
	for _, s := range samples(f) {
		f.Add(readSample(f, s.file))
	}
	f.Add("\x1b[1mTopic:\u00a0a Partition: 0 Leader: 1 Replicas: [3, 1] Isr: 1 " +
		"Adding Replicas: 3 Observers: MarkedForDeletion: true\r\n")
}

// FuzzLoad checks that any text is either refused, or gives a topology that can be created, also when scaled.
func FuzzLoad(f *testing.F) {
	addSamples(f)
	f.Fuzz(func(t *testing.T, text string) {
		l, err := loadText(t, text)
		if err != nil {
			wantInputError(t, err, "standard input: ")
			return
		}
		wantCreatable(t, l.Topology)

		s := l.Summary()
		if s.Partitions < max(1, s.Leaderless, s.UnderReplicated) {
			t.Fatalf("the summary has too few partitions: %+v", s)
		}
		if !slices.Contains(s.Brokers, s.Busiest) {
			t.Fatalf("the busiest broker is none of the summary's: %+v", s)
		}

		scaled, err := l.Topology.Scale(3)
		if err != nil {
			t.Fatal(err)
		}
		wantCreatable(t, scaled)
	})
}

// FuzzReadPlan checks that any text is either refused, or gives valid moves in which no partition is repeated.
func FuzzReadPlan(f *testing.F) {
	addSamples(f)
	f.Add(planOf(planRow("a", 1, "1,2"), planRow("a", 0, "3")))
	f.Fuzz(func(t *testing.T, text string) {
		moves, err := LoadPlan(t.Context(), "-", strings.NewReader(text))
		if err != nil || len(moves) == 0 {
			wantInputError(t, err, "")
		}

		var previous Move
		for _, m := range moves {
			wantValidReplicas(t, m.Replicas)
			if !legalName.MatchString(m.Topic) || m.Partition < 0 {
				t.Fatalf("%v names no partition", m)
			}
			if m.Topic == previous.Topic && m.Partition <= previous.Partition {
				t.Fatalf("%v follows %v", m, previous)
			}
			previous = m
		}
	})
}
