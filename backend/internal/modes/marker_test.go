package modes

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kctl/kctl/backend"
)

func TestMarkerRefusesDataThatIsNotThisClusters(t *testing.T) {
	ours := backend.Config{ClusterID: "ours", Mode: Batched}
	sameLayout := NewMarker(backend.Config{ClusterID: "ours", Mode: Classic})
	must(t, CheckMarker(sameLayout, ours, "/here"))

	refusals := map[string][]byte{
		"/here holds data that is not kctl's": nil,
		"not kctl's":                          []byte(`{"cluster":"ours"}`),
		"use a newer kctl":                    []byte(`{"kctl_format":2,"cluster":{"new":"shape"}}`),
		`cluster "theirs"`:                    NewMarker(backend.Config{ClusterID: "theirs"}),
		`the "log" layout`:                    NewMarker(backend.Config{ClusterID: "ours", Mode: LogMode}),
	}
	for want, stored := range refusals {
		if err := CheckMarker(stored, ours, "/here"); !isUnusable(err, want) {
			t.Errorf("%s: got %v, want %q", stored, err, want)
		}
	}
}

func TestNodeRefusesAStoreThatWasEmptiedOrReplaced(t *testing.T) {
	ours := backend.Config{ClusterID: "ours"}
	originals := map[string][]byte{
		"with a nonce":         NewMarker(ours),
		"of the first release": []byte(`{"kctl_format":1,"cluster":"ours","layout":"keys"}`),
	}
	for name, original := range originals {
		dir := t.TempDir()
		running, err := LoadKnownMarker(dir, ours, "/here")
		must(t, err)
		must(t, running.Verify(nil))
		must(t, running.Verify(original))
		restarted, err := LoadKnownMarker(dir, ours, "/here")
		must(t, err)

		for _, node := range []*KnownMarker{running, restarted} {
			for _, stored := range [][]byte{nil, NewMarker(ours)} {
				if err := node.Verify(stored); !isUnusable(err, "/here was emptied or replaced") {
					t.Errorf("after a marker %s, %q gave %v", name, stored, err)
				}
			}
			must(t, node.Verify(original))
		}
	}
}

func TestNodeRefusesAKnownMarkerThatIsNotThisClusters(t *testing.T) {
	refusals := map[string][]byte{
		"store.json is damaged": []byte(`{"kctl_for`),
		"use a newer kctl":      []byte(`{"kctl_format":2}`),
		`cluster "theirs"`:      NewMarker(backend.Config{ClusterID: "theirs"}),
	}
	for want, content := range refusals {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, knownMarkerFile), content, 0o600))

		_, err := LoadKnownMarker(dir, backend.Config{ClusterID: "ours"}, "/here")
		if !isUnusable(err, want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}
