// Package machine describes the computer that kctl runs on, for manifests, estimates and `kctl doctor`.
package machine

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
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
	// Cores, MemoryBytes and AvailableBytes are what this process may use: a container's share, in one.
	Cores          int   `json:"cores"`
	MemoryBytes    int64 `json:"memory_bytes"`
	AvailableBytes int64 `json:"available_bytes"`

	DiskFreeBytes int64  `json:"disk_free_bytes"`
	FileSystem    string `json:"file_system"`
	// Fsync is the median time to append a block to a file and sync it.
	Fsync time.Duration `json:"fsync_ns"`

	Load      float64 `json:"load"`       // over the last minute
	OpenFiles int64   `json:"open_files"` // the limit
}

// Probe describes this machine, and the disk that dir is on or would be created on.
// It leaves nothing behind, and takes well under a second unless the disk is very slow.
func Probe(dir string) Info {
	info := Info{OS: runtime.GOOS, Arch: runtime.GOARCH, Cores: runtime.NumCPU()}
	info.Kernel, _ = host.KernelVersion()
	if cpus, err := cpu.Info(); err == nil && len(cpus) > 0 {
		info.CPU = cpus[0].ModelName
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		info.MemoryBytes, info.AvailableBytes = int64(memory.Total), int64(memory.Available)
	}
	info.applyCgroups(os.DirFS("/"))
	if average, err := load.Avg(); err == nil {
		info.Load = average.Load1
	}
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		info.OpenFiles = int64(min(limit.Cur, math.MaxInt64))
	}

	dir = nearestExisting(dir)
	if usage, err := disk.Usage(dir); err == nil {
		info.DiskFreeBytes, info.FileSystem = int64(usage.Free), usage.Fstype
	}
	info.FileSystem = mountType(dir, info.FileSystem)
	info.Fsync, _ = timeFsync(dir)
	return info
}

func nearestExisting(dir string) string {
	dir, _ = filepath.Abs(dir)
	for {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			return resolved
		}
		if dir == filepath.Dir(dir) {
			return dir
		}
		dir = filepath.Dir(dir)
	}
}

// mountType prefers the mount table's name, since statfs cannot tell ext4 from ext2.
func mountType(dir, fallback string) string {
	mounts, _ := disk.Partitions(true)
	for ; ; dir = filepath.Dir(dir) {
		for _, mount := range slices.Backward(mounts) {
			if mount.Mountpoint == dir {
				return mount.Fstype
			}
		}
		if dir == filepath.Dir(dir) {
			return fallback
		}
	}
}

func timeFsync(dir string) (time.Duration, error) {
	const samples, budget = 21, 300 * time.Millisecond
	f, err := os.CreateTemp(dir, ".kctl-fsync-*")
	if err != nil {
		return 0, err
	}
	defer os.Remove(f.Name())
	defer f.Close()

	var times []time.Duration
	block := make([]byte, 4096)
	for began := time.Now(); len(times) == 0 || len(times) < samples && time.Since(began) < budget; {
		start := time.Now()
		_, err := f.Write(block)
		if err := errors.Join(err, f.Sync()); err != nil {
			return 0, err
		}
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}
