package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kctl/kctl/internal/atomicfile"
)

// Format is the version of the layout that this release writes, and the newest that it reads.
const Format = 1

const markerName = "kctl.json"

// These errors say what is wrong with a file that kctl wrote. Each follows the file's name in a sentence.
var (
	ErrNewer   = errors.New("use a newer kctl")
	ErrDamaged = errors.New("is damaged: it is not the JSON that kctl wrote")
)

// Newer returns the error for a format that this release does not know.
func Newer(format, known int) error {
	return fmt.Errorf("is in format %d, and this kctl reads up to %d; %w", format, known, ErrNewer)
}

// A Marker says whose a directory is.
type Marker struct {
	Format    int    `json:"format"`
	Backend   string `json:"backend"`
	ClusterID string `json:"cluster_id"`
	// Seeded says that a local cluster's first topics have been created.
	Seeded bool `json:"seeded,omitempty"`
}

// ReadMarker returns a directory's marker, or fs.ErrNotExist if the directory is missing or empty.
func ReadMarker(dir string) (Marker, error) {
	path := filepath.Join(dir, markerName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := checkEmpty(dir); err != nil {
			return Marker{}, err
		}
	}
	if err != nil {
		return Marker{}, err
	}

	// The format is looked at before the error, since a newer marker need not fit this type.
	var m Marker
	err = json.Unmarshal(text, &m)
	if m.Format > Format {
		return m, fmt.Errorf("%s %w", dir, Newer(m.Format, Format))
	}
	if err != nil || m.Format < 1 {
		return m, fmt.Errorf("%s %w", path, ErrDamaged)
	}
	return m, nil
}

// checkEmpty fails if a directory that has no marker holds somebody's files.
func checkEmpty(dir string) error {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		// A crash can leave a marker that was being written.
		if name == lostAndFound || strings.HasPrefix(name, "."+markerName) {
			continue
		}
		return fmt.Errorf("%s holds files that are not a kctl cluster's, such as %s; choose an empty directory", dir, name)
	}
	return nil
}

// Write creates the directory if need be, and puts the marker into it.
func (m Marker) Write(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	m.Format = Format
	text, _ := json.Marshal(m) // Plain data always encodes.
	return atomicfile.Write(filepath.Join(dir, markerName), append(text, '\n'), 0o600)
}

// WriteOrCheck marks a new directory, and refuses a directory that has another owner.
func (m Marker) WriteOrCheck(dir string) error {
	found, err := ReadMarker(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return m.Write(dir)
	case err != nil:
		return err
	case found.Backend != m.Backend:
		return fmt.Errorf("%s belongs to backend %s, not %s", dir, found.Backend, m.Backend)
	case found.ClusterID != m.ClusterID:
		return fmt.Errorf("%s belongs to cluster %q, not %q", dir, found.ClusterID, m.ClusterID)
	}
	return nil
}
