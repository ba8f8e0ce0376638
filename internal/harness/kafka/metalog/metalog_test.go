package metalog

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/wire"
)

// realLog is a segment that Kafka 4.4.0 wrote. Brokers 1, 2, 3, 4 and 9001 register. Topic "lonely"
// is created on broker 2 alone, and three topics of 100 partitions with 3 replicas round the ring.
// Then broker 2 shuts down.
func realLog(t *testing.T) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/shutdown.log")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func realBatches(t *testing.T) []kraft.Batch {
	t.Helper()
	batches, err := wire.Split(realLog(t))
	if err != nil {
		t.Fatal(err)
	}
	return batches
}

func replay(t *testing.T, batches []kraft.Batch) (*Image, map[Kind]int) {
	t.Helper()
	im := new(Image)
	kinds := map[Kind]int{}
	count := func(c Change) { kinds[c.Kind]++ }
	if err := im.Apply(wire.Update{Batches: batches}, count); err != nil {
		t.Fatal(err)
	}
	return im, kinds
}

func ignoreChange(Change) {}

func topicNamed(im *Image, name string) *Topic {
	for _, t := range im.Topics {
		if t.Name == name {
			return t
		}
	}
	return nil
}

func TestARealLogYieldsWhatKafkaDid(t *testing.T) {
	im, kinds := replay(t, realBatches(t))
	wantKinds := map[Kind]int{
		NewController:    1,
		BrokerRegistered: 5,
		BrokerUnfenced:   5,
		TopicChanged:     4 + 301, // topics and their partitions
		BrokerDraining:   1,
		PartitionChanged: 181,
		BrokerFenced:     1,
	}
	if diff := cmp.Diff(wantKinds, kinds); diff != "" {
		t.Error(diff)
	}

	for id, want := range map[int32]bool{1: true, 2: false, 9001: true, 7: false} {
		if im.Active(id) != want {
			t.Errorf("broker %d active: want %v", id, want)
		}
	}

	partitions := []struct {
		topic     string
		partition int32
		want      Partition
	}{
		{"lonely", 0, Partition{Leader: NoLeader, LeaderEpoch: 1, Epoch: 1, Replicas: []int32{2}, ISR: []int32{2}}},
		{"t00000", 0, Partition{Leader: 1, Epoch: 1, Replicas: []int32{1, 2, 3}, ISR: []int32{1, 3}}},
		{"t00001", 1, Partition{Leader: 3, LeaderEpoch: 1, Epoch: 1, Replicas: []int32{2, 3, 4}, ISR: []int32{3, 4}}},
		{"t00002", 97, Partition{Leader: 3, Replicas: []int32{3, 4, 9001}, ISR: []int32{3, 4, 9001}}},
	}
	for _, c := range partitions {
		if diff := cmp.Diff(c.want, topicNamed(im, c.topic).Partition(c.partition)); diff != "" {
			t.Errorf("%s/%d: %s", c.topic, c.partition, diff)
		}
	}
}

func TestTheDigestSeesEveryField(t *testing.T) {
	original, _ := replay(t, realBatches(t))
	changes := map[string]func(*Image, *Partition){
		"nothing":         func(*Image, *Partition) {},
		"leader":          func(_ *Image, p *Partition) { p.Leader = 3 },
		"leader epoch":    func(_ *Image, p *Partition) { p.LeaderEpoch++ },
		"partition epoch": func(_ *Image, p *Partition) { p.Epoch++ },
		"ISR":             func(_ *Image, p *Partition) { p.ISR = p.ISR[:1] },
		"replicas":        func(_ *Image, p *Partition) { p.Replicas = []int32{3, 2, 1} },
		"broker": func(im *Image, _ *Partition) {
			im.Brokers[1] = Broker{Epoch: im.Brokers[1].Epoch, Fenced: true}
		},
	}
	for name, change := range changes {
		im, _ := replay(t, realBatches(t))
		topic := topicNamed(im, "t00000")
		p := topic.Partition(0)
		change(im, &p)
		if err := topic.Set(0, p); err != nil {
			t.Fatal(err)
		}

		equal := im.Digest() == original.Digest()
		wantEqual := name == "nothing"
		if equal != wantEqual {
			t.Errorf("after changing %s, equal digests: %v", name, equal)
		}
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestAChangedByteIsAnError(t *testing.T) {
	damaged := bytes.Replace(realLog(t), []byte("lonely"), []byte("lovely"), 1)
	_, err := wire.Split(damaged)
	wantError(t, err, "checksum")
}

func TestAMissingBatchIsAnError(t *testing.T) {
	err := new(Image).Apply(wire.Update{Batches: realBatches(t)[1:]}, ignoreChange)
	wantError(t, err, "jumps")
}

func TestAMalformedRecordIsAnError(t *testing.T) {
	im, _ := replay(t, realBatches(t))
	id := topicNamed(im, "lonely").ID
	partitionChange := func(version, partition byte, tags []byte) []byte {
		return slices.Concat([]byte{frameVersion, partitionChangeRecord, version, 0, 0, 0, partition}, id[:], tags)
	}

	// Tagged fields are a count, and then for each field its tag, its size and its bytes.
	noTags := []byte{0}
	leaderOfTwoBytes := []byte{1, 1, 2, 0, 0}
	isrOfTwoBrokers := []byte{1, 0, 9, 3, 0, 0, 0, 1, 0, 0, 0, 2}
	recordsByError := map[string][]byte{
		"frame":        {9, topicRecord, 0},
		"version 3":    partitionChange(3, 0, noTags),
		"not known":    partitionChange(2, 1, noTags),
		"cut short":    partitionChange(2, 0, leaderOfTwoBytes),
		"does not fit": partitionChange(2, 0, isrOfTwoBrokers),
	}
	for text, record := range recordsByError {
		d := decoder{image: im}
		_, err := d.apply(record)
		wantError(t, err, text)
	}
}

func TestASnapshotReplacesTheImage(t *testing.T) {
	im, _ := replay(t, realBatches(t))
	id := &kraft.Point{Offset: 9000, Epoch: 7}
	if err := im.Apply(wire.Update{Batches: realBatches(t)[:1], Snapshot: id}, ignoreChange); err != nil {
		t.Fatal(err)
	}
	if len(im.Topics)+len(im.Brokers) != 0 || im.Next != 9000 || im.Epoch != 7 {
		t.Errorf("got %+v", im)
	}
}
