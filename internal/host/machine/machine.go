// Package machine describes the computer that kctl runs on, for manifests, estimates and `kctl doctor`.
package machine

import (
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/load"
	"github.com/shirou/gopsutil/v4/mem"
)

// Info describes a machine. What could not be found out is zero.
type Info struct {
	OS     string `json:"os"`
	Arch   string `json:"arch"`
	Kernel string `json:"kernel"`
	CPU    string `json:"cpu"`
	// Cores, MemoryBytes and AvailableBytes are what this process may use. In a container they are its share.
	Cores          int   `json:"cores"`
	MemoryBytes    int64 `json:"memory_bytes"`
	AvailableBytes int64 `json:"available_bytes"`

	DiskFreeBytes int64  `json:"disk_free_bytes"`
	FileSystem    string `json:"file_system"`
	// Fsync is the median time to append a block to a file and sync it.
	Fsync time.Duration `json:"fsync_ns"`

	Load      float64 `json:"load"`       // over the last minute
	OpenFiles int64   `json:"open_files"` // the limit
	// Mappings is the limit on a process's mapped regions of memory.
	Mappings int64 `json:"mappings"`
	// NoSparseFiles says that the disk gives a file room for its whole length, written or not.
	NoSparseFiles bool `json:"no_sparse_files"`
}

// Probe describes this machine, and the disk that dir is on or would be created on.
// It leaves nothing behind, and takes well under a second unless the disk is very slow.
func Probe(dir string) Info {
	info := Info{OS: runtime.GOOS, Arch: runtime.GOARCH, Cores: runtime.NumCPU()}
	info.Kernel, _ = host.KernelVersion()
	cpus, err := cpu.Info()
	if err == nil && len(cpus) > 0 {
		info.CPU = cpus[0].ModelName
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		info.MemoryBytes = int64(memory.Total)
		info.AvailableBytes = int64(memory.Available)
	}
	info.applyCgroups(os.DirFS("/"))

	if average, err := load.Avg(); err == nil {
		info.Load = average.Load1
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err == nil {
		info.OpenFiles = int64(min(limit.Cur, math.MaxInt64))
	}
	if text, err := os.ReadFile("/proc/sys/vm/max_map_count"); err == nil {
		info.Mappings, _ = strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	}

	dir = nearestExisting(dir)
	if usage, err := disk.Usage(dir); err == nil {
		info.DiskFreeBytes = int64(usage.Free)
		info.FileSystem = usage.Fstype
	}
	// The mount table's name is the better one, since statfs cannot tell ext4 from ext2.
	if name, ok := mountType(dir); ok {
		info.FileSystem = name
	}
	info.Fsync, _ = timeFsync(dir)
	info.NoSparseFiles = fillsHoles(dir)
	return info
}

// withParents returns an absolute path, and then each of its parents up to the root.
func withParents(dir string) []string {
	dirs := []string{dir}
	for dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	return dirs
}

// nearestExisting returns dir or its nearest parent that exists, with links resolved.
func nearestExisting(dir string) string {
	dir, _ = filepath.Abs(dir)
	for _, candidate := range withParents(dir) {
		if resolved, err := filepath.EvalSymlinks(candidate); err == nil {
			return resolved
		}
	}
	return "/"
}

// mountType looks up the type of a directory's file system in the mount table.
func mountType(dir string) (string, bool) {
	const withVirtual = true
	mounts, _ := disk.Partitions(withVirtual)
	for _, candidate := range withParents(dir) {
		// A later mount hides an earlier one at the same place.
		for _, mount := range slices.Backward(mounts) {
			if mount.Mountpoint == candidate {
				return mount.Fstype, true
			}
		}
	}
	return "", false
}

// fillsHoles says whether a file that has only been made long takes room. It is false if that cannot be tried.
func fillsHoles(dir string) bool {
	const (
		length    = 10 << 20
		blockSize = 512
	)
	f, err := os.CreateTemp(dir, ".kctl-sparse-*")
	if err != nil {
		return false
	}
	defer os.Remove(f.Name())
	defer f.Close()

	if err := f.Truncate(length); err != nil {
		return false
	}
	var stat syscall.Stat_t
	if err := syscall.Fstat(int(f.Fd()), &stat); err != nil {
		return false
	}
	return stat.Blocks*blockSize >= length
}

// timeFsync returns the median time to append a block and sync it. On a slow disk it takes fewer samples.
func timeFsync(dir string) (time.Duration, error) {
	const (
		samples = 21
		budget  = 300 * time.Millisecond
	)
	f, err := os.CreateTemp(dir, ".kctl-fsync-*")
	if err != nil {
		return 0, err
	}
	defer os.Remove(f.Name())
	defer f.Close()

	var times []time.Duration
	block := make([]byte, 4096)
	began := time.Now()
	for range samples {
		start := time.Now()
		if _, err := f.Write(block); err != nil {
			return 0, err
		}
		if err := f.Sync(); err != nil {
			return 0, err
		}
		times = append(times, time.Since(start))
		if time.Since(began) >= budget {
			break
		}
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}
