package machine

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func TestProbeDescribesADirectoryThatDoesNotExistYetAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	info := Probe(filepath.Join(dir, "not", "yet"))
	if info.Cores < 1 || info.OpenFiles <= 0 || info.Kernel == "" {
		t.Errorf("the system is not fully described in %+v", info)
	}
	if info.AvailableBytes <= 0 || info.AvailableBytes > info.MemoryBytes {
		t.Errorf("the memory is wrong in %+v", info)
	}
	if info.DiskFreeBytes <= 0 || info.FileSystem == "" || info.Fsync <= 0 {
		t.Errorf("the disk is not fully described in %+v", info)
	}

	left, _ := os.ReadDir(dir)
	if len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestContainerLimitsLowerTheFigures(t *testing.T) {
	host := Info{Cores: 16, MemoryBytes: 64000, AvailableBytes: 60000}
	limited := Info{Cores: 2, MemoryBytes: 4000, AvailableBytes: 3000}
	cases := map[string]struct {
		files map[string]string
		want  Info
	}{
		"version 2, limited in a parent": {map[string]string{
			"proc/self/cgroup":                   "0::/pod/box\n",
			"sys/fs/cgroup/pod/box/memory.max":   "max\n",
			"sys/fs/cgroup/pod/memory.max":       "4000\n",
			"sys/fs/cgroup/pod/memory.current":   "2500\n",
			"sys/fs/cgroup/pod/memory.stat":      "anon 1000\ninactive_file 1000\nactive_file 500\n",
			"sys/fs/cgroup/pod/box/cpu.max":      "150000 100000\n",
			"sys/fs/cgroup/elsewhere/memory.max": "1\n",
		}, limited},
		"version 1, mounted at the container's group": {map[string]string{
			"proc/self/cgroup":                            "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes":  "4000\n",
			"sys/fs/cgroup/memory/memory.usage_in_bytes":  "1000\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us":  "200000\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
		}, limited},
		"no limit": {map[string]string{
			"proc/self/cgroup":         "0::/\n",
			"sys/fs/cgroup/memory.max": "max\n",
			"sys/fs/cgroup/cpu.max":    "max 100000\n",
		}, host},
	}
	for name, tc := range cases {
		root := fstest.MapFS{}
		for path, text := range tc.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		got := host
		got.applyCgroups(root)
		if got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}
