// Package datadir lays out a cluster's directory,
// and marks it so that kctl never takes a stranger's for its own.
package datadir

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"

	"github.com/kctl/kctl/backend"
)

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

// Store returns the directory of a local store's member, by its index.
func (d Dir) Store(index int) string { return d.join("data", StoreName(index)) }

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

// Key returns one of the files for the mutual TLS of a cluster on other machines.
func (d Dir) Key(name string) string { return d.join("run", name+".pem") }

// processFile matches the name of a process's pid file or log, and captures the name of the process.
var processFile = regexp.MustCompile(`^((?:store-)?\d+)\.(?:json|log)$`)

// Names returns the name of every process that has left a pid file or a log.
func (d Dir) Names() []string {
	var names []string
	for _, sub := range []string{"run", "logs"} {
		files, _ := os.ReadDir(d.join(sub))
		for _, file := range files {
			match := processFile.FindStringSubmatch(file.Name())
			if match != nil && !slices.Contains(names, match[1]) {
				names = append(names, match[1])
			}
		}
	}
	return names
}

// StoreName names a local store's member, by its index.
func StoreName(index int) string { return "store-" + strconv.Itoa(index+1) }

// StoreMembers returns the members of a local store that has these ports.
func (d Dir) StoreMembers(ports [][]int) []backend.StoreMember {
	var members []backend.StoreMember
	for i, memberPorts := range ports {
		members = append(members, backend.StoreMember{Dir: d.Store(i), Ports: memberPorts})
	}
	return members
}

// lostAndFound is all that a new file system holds.
const lostAndFound = "lost+found"

// IsEmpty says whether a directory offers no files, because it has none, is missing or cannot be read.
func IsEmpty(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) == 0 || len(entries) == 1 && entries[0].Name() == lostAndFound
}

// Prepare creates the directories that a local cluster's logs and pid files go into.
func (d Dir) Prepare() error {
	if err := os.MkdirAll(d.Logs(), 0o700); err != nil {
		return err
	}
	return os.MkdirAll(d.join("run"), 0o700)
}

// Purge removes what kctl put into the directory, and the directory too if that leaves it empty.
// The marker goes last, so that after an interruption the rest is still known to be kctl's.
func (d Dir) Purge() error {
	for _, path := range []string{d.Data(), d.Logs(), d.join("run"), d.Trace(), d.Config(), d.Marker()} {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	_ = os.Remove(string(d))
	return nil
}

// Usage returns the bytes that the directory takes on disk. It counts allocated blocks, since stores keep sparse
// files, and passes over a file that vanishes meanwhile.
func (d Dir) Usage() int64 {
	const blockSize = 512 // the unit of stat(2), whatever the file system
	var bytes int64
	_ = filepath.WalkDir(string(d), func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if err := syscall.Lstat(path, &stat); err == nil {
			bytes += stat.Blocks * blockSize
		}
		return nil
	})
	return bytes
}
