// Package datadir lays out a cluster's directory, and tells kctl's own from anyone else's.
package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/atomicfile"
)

// Format is the version of the layout that this release writes, and the newest that it reads.
const Format = 1

const markerName = "kctl.json"

// What can be wrong with a file that kctl wrote.
var (
	ErrNewer   = errors.New("use a newer kctl")
	ErrDamaged = errors.New("is damaged: it is not the JSON that kctl wrote")
)

// Newer refuses a format that this release does not know.
func Newer(format, known int) error {
	return fmt.Errorf("is in format %d, and this kctl reads up to %d; %w", format, known, ErrNewer)
}

// A Dir is a cluster's directory. A node that runs by itself uses only its own part.
type Dir string

func (d Dir) join(parts ...string) string { return filepath.Join(string(d), filepath.Join(parts...)) }

// Config returns the file that a local cluster's nodes are started with.
func (d Dir) Config() string { return d.join("config.json") }

// Trace returns the file that a bench's nodes stamp their events into.
func (d Dir) Trace() string { return d.join("trace.jsonl") }

// Data returns the directory of everything that nodes and store members keep.
func (d Dir) Data() string { return d.join("data") }

// Node returns one node's directory.
func (d Dir) Node(id int32) string { return d.join("data", "node-"+strconv.Itoa(int(id))) }

// Logs returns the directory of the processes' output.
func (d Dir) Logs() string { return d.join("logs") }

// Log returns the file that a process's output goes to.
func (d Dir) Log(name string) string { return d.join("logs", name+".log") }

// PID returns the file that identifies a process.
func (d Dir) PID(name string) string { return d.join("run", name+".json") }

// Marker returns the file that says whose the directory is.
func (d Dir) Marker() string { return d.join(markerName) }

// Hosts returns the file that says where a cluster on other machines has its processes.
func (d Dir) Hosts() string { return d.join("run", "hosts.json") }

// Key returns one of the files of such a cluster's mutual TLS.
func (d Dir) Key(name string) string { return d.join("run", name+".pem") }

// Names returns the name of every process that has left a record or a log.
func (d Dir) Names() (names []string) {
	for _, sub := range []string{"run", "logs"} {
		files, _ := os.ReadDir(d.join(sub))
		for _, file := range files {
			if m := processFile.FindStringSubmatch(file.Name()); m != nil && !slices.Contains(names, m[1]) {
				names = append(names, m[1])
			}
		}
	}
	return names
}

var processFile = regexp.MustCompile(`^((?:store-)?\d+)\.(?:json|log)$`)

// StoreName names a local store's member, by its index.
func StoreName(index int) string { return "store-" + strconv.Itoa(index+1) }

// StoreMembers returns the members of a local store that has these ports.
func (d Dir) StoreMembers(ports [][]int) []backend.StoreMember {
	var members []backend.StoreMember
	for i, own := range ports {
		members = append(members, backend.StoreMember{Dir: d.join("data", StoreName(i)), Ports: own})
	}
	return members
}

// Prepare creates the directories that a local cluster's logs and pid files go into.
func (d Dir) Prepare() error {
	return errors.Join(os.MkdirAll(d.join("logs"), 0o700), os.MkdirAll(d.join("run"), 0o700))
}

// Purge removes what kctl put there, the marker last, and the directory if that leaves it empty.
func (d Dir) Purge() error {
	for _, path := range []string{d.Data(), d.join("logs"), d.join("run"), d.Trace(), d.Config(), d.join(markerName)} {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	_ = os.Remove(string(d))
	return nil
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
	var m Marker
	path := filepath.Join(dir, markerName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			// A new file system has lost+found, and a crash can leave a marker that was being written.
			if name := entry.Name(); name != "lost+found" && !strings.HasPrefix(name, "."+markerName) {
				return m, fmt.Errorf("%s holds files that are not a kctl cluster's, such as %s; choose an empty directory", dir, name)
			}
		}
	}
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(text, &m); m.Format > Format {
		return m, fmt.Errorf("%s %w", dir, Newer(m.Format, Format))
	} else if err != nil || m.Format < 1 {
		return m, fmt.Errorf("%s %w", path, ErrDamaged)
	}
	return m, nil
}

// Write creates the directory if need be, and puts the marker into it.
func (m Marker) Write(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	m.Format = Format
	text, _ := json.Marshal(m) // plain data
	return atomicfile.Write(filepath.Join(dir, markerName), append(text, '\n'), 0o600)
}

// Claim marks a new directory, and refuses one that has another owner.
func (m Marker) Claim(dir string) error {
	switch found, err := ReadMarker(dir); {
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

// Usage counts allocated blocks, since stores keep sparse files. Files may vanish meanwhile.
func (d Dir) Usage() (bytes int64) {
	_ = filepath.WalkDir(string(d), func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil {
			bytes += stat.Blocks * 512
		}
		return nil
	})
	return bytes
}
