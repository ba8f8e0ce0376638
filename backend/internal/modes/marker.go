package modes

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/atomicfile"
)

// format is the version of everything that a backend and this package store for a cluster.
const format = 1

// A marker is the value that says which cluster owns a place in a store: a prefix in etcd, a subtree in ZooKeeper.
type marker struct {
	Format  int    `json:"kctl_format"`
	Cluster string `json:"cluster"`
	Layout  string `json:"layout"`
	// Nonce tells this marker from a later one of the same cluster. The first release wrote none.
	Nonce string `json:"birth,omitempty"`
}

func markerFor(c backend.Config) marker {
	m := marker{Format: format, Cluster: c.ClusterID, Layout: "keys"}
	if c.Mode == LogMode {
		m.Layout = "log"
	}
	return m
}

// NewMarker returns a value with which c's cluster marks an empty place. No two calls return the same.
func NewMarker(c backend.Config) []byte {
	m := markerFor(c)
	m.Nonce = rand.Text()
	value, _ := json.Marshal(m) // Numbers and strings always encode.
	return value
}

// IsMarker says whether stored is the marker of some cluster, in any format.
func IsMarker(stored []byte) bool {
	var m marker
	err := json.Unmarshal(stored, &m)
	return err == nil && m.Format >= 1
}

// CheckMarker refuses a place, named by where, unless stored is a marker that suits c.
// For a place that holds data and no marker, stored is nil.
func CheckMarker(stored []byte, c backend.Config, where string) error {
	_, err := parseMarker(stored, c, where)
	return err
}

// parseMarker is CheckMarker, and also returns the marker.
func parseMarker(stored []byte, c backend.Config, where string) (marker, error) {
	want := markerFor(c)
	var got marker
	err := json.Unmarshal(stored, &got)

	var problem string
	switch {
	case got.Format > format: // This is tested first, since a newer format need not parse.
		problem = fmt.Sprintf("is in format %d and this kctl reads up to %d; use a newer kctl", got.Format, format)
	case err != nil || got.Format < 1:
		problem = "holds data that is not kctl's; choose an empty place"
	case got.Cluster != want.Cluster:
		problem = fmt.Sprintf("belongs to cluster %q, not %q; choose an empty place", got.Cluster, want.Cluster)
	case got.Layout != want.Layout:
		problem = fmt.Sprintf("has the %q layout and this mode needs %q; use the mode that wrote it",
			got.Layout, want.Layout)
	default:
		return got, nil
	}
	return marker{}, fmt.Errorf("%w: %s %s", backend.ErrUnusable, where, problem)
}

// CheckNewCluster is called before an empty place, named by where, is marked.
// It refuses a cluster that has had data there.
func CheckNewCluster(c backend.Config, where string) error {
	if !c.Established {
		return nil
	}
	return fmt.Errorf("%w: %s was emptied or replaced, and lacks the metadata of cluster %q; "+
		"restore the store, or start afresh with `kctl cluster down --purge`", backend.ErrUnusable, where, c.ClusterID)
}

// knownMarkerFile, in a node's directory, is a copy of the first marker that the node found.
const knownMarkerFile = "store.json"

// A KnownMarker remembers the first marker that a node found. With it the node notices a store that was
// emptied or replaced, even if [backend.Store.Ready] has marked that store afresh.
//
// In Open, a backend reads the marker and calls Verify. If that accepts an empty place, the backend writes a
// [NewMarker], reads the marker again, since another node may have written first, and calls Verify again.
//
// Later the backend only reads and verifies: after each new connection or session, before it writes through
// that, and when a watch shows that the marker has changed. Once Verify has failed, Campaign, Observe and Join
// return its error, and so do the calls to them that are waiting.
type KnownMarker struct {
	config backend.Config
	dir    string
	where  string

	mu    sync.Mutex
	known *marker // nil until the node has found one
}

// LoadKnownMarker reads what the node with this directory knows. where names the cluster's place in the store.
func LoadKnownMarker(dir string, c backend.Config, where string) (*KnownMarker, error) {
	k := &KnownMarker{config: c, dir: dir, where: where}
	path := filepath.Join(dir, knownMarkerFile)
	stored, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return k, nil
	case err != nil:
		return nil, err
	case !IsMarker(stored):
		return nil, fmt.Errorf("%w: %s is damaged; remove it, and the node accepts the store that it finds",
			backend.ErrUnusable, path)
	}

	known, err := parseMarker(stored, c, path)
	if err != nil {
		return nil, err
	}
	k.known = &known
	return k, nil
}

// Verify takes the store's marker, or nil if the store has none. It remembers the first marker that suits the
// cluster, and from then on refuses anything else with [backend.ErrUnusable]. Calls may be concurrent.
func (k *KnownMarker) Verify(stored []byte) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if stored == nil {
		if k.known != nil {
			return k.replacedError()
		}
		return nil
	}

	found, err := parseMarker(stored, k.config, k.where)
	if err != nil {
		return err
	}
	if k.known != nil {
		if found != *k.known {
			return k.replacedError()
		}
		return nil
	}

	// A process with both roles has two KnownMarkers, which write the same content to this file.
	if err := atomicfile.Write(filepath.Join(k.dir, knownMarkerFile), stored, 0o600); err != nil {
		return err
	}
	k.known = &found
	return nil
}

func (k *KnownMarker) replacedError() error {
	return fmt.Errorf("%w: %s was emptied or replaced, and lacks the metadata of cluster %q; restore the store, "+
		"or start afresh with `kctl cluster down --purge` or by removing each node's directory (here %s)",
		backend.ErrUnusable, k.where, k.config.ClusterID, k.dir)
}
