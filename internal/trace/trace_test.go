package trace_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/trace"
)

func open(t *testing.T) (*os.File, *host.Tail) {
	file, err := os.Create(filepath.Join(t.TempDir(), "trace"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file, &host.Tail{Host: &host.Loopback{}, Path: file.Name()}
}

func TestEventsOfManyWritersArriveWholeAndStamped(t *testing.T) {
	const each = 200
	file, r := open(t)
	var wg sync.WaitGroup
	var next [3]int64
	for node := range next {
		w, err := trace.Append(file.Name(), int32(node))
		if err != nil {
			t.Fatal(err)
		}
		wg.Go(func() {
			defer w.Close()
			for epoch := range int64(each) {
				w.Write(trace.Event{Kind: trace.Committed, Epoch: epoch})
			}
		})
	}
	wg.Wait()
	events, err := trace.Read(r)
	for _, e := range events {
		if e.Epoch != next[e.Node] || e.At == 0 || e.Kind != trace.Committed {
			t.Fatalf("got %+v, want epoch %d", e, next[e.Node])
		}
		next[e.Node]++
	}
	if err != nil || next != [3]int64{each, each, each} {
		t.Errorf("got %v events and %v", next, err)
	}
}

func TestReaderWaitsForTheRestOfALineAndNamesABadOne(t *testing.T) {
	file, r := open(t)
	after := func(text string) ([]trace.Event, error) {
		if _, err := file.WriteString(text); err != nil {
			t.Fatal(err)
		}
		return trace.Read(r)
	}
	if events, err := after(`{"at":5,"ep`); len(events) > 0 || err != nil {
		t.Errorf("half a line gave %v and %v", events, err)
	}
	events, err := after("och\":3}\n")
	if err != nil || !reflect.DeepEqual(events, []trace.Event{{At: 5, Epoch: 3}}) {
		t.Errorf("the whole line gave %v and %v", events, err)
	}
	if _, err := after("junk\n"); err == nil || !strings.Contains(err.Error(), file.Name()) {
		t.Errorf("junk gave %v", err)
	}
}
