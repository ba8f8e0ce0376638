package machine

import (
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// applyCgroups lowers the figures to the tightest limit of this process's control groups and their parents.
func (i *Info) applyCgroups(root fs.FS) {
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		// A line is ID:CONTROLLERS:PATH. In version 2 of cgroups it names no controllers.
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		mount := path.Join("sys/fs/cgroup", fields[1])
		// In a container only the top of the path may exist. A group that is missing has no limits.
		for _, group := range withParents(path.Join("/", fields[2])) {
			g := cgroup{root: root, dir: path.Join(mount, group)}
			i.applyMemoryLimit(g)
			i.applyCPULimit(g)
		}
	}
}

func (i *Info) applyMemoryLimit(g cgroup) {
	limit := max(g.number("memory.max", 0), g.number("memory.limit_in_bytes", 0))
	if limit <= 0 || limit >= i.MemoryBytes {
		return
	}
	charged := max(g.number("memory.current", 0), g.number("memory.usage_in_bytes", 0))
	cachedFiles := max(
		g.memoryStat("inactive_file")+g.memoryStat("active_file"),
		g.memoryStat("total_inactive_file")+g.memoryStat("total_active_file"),
	)

	// Cached files do not count as used, since the kernel drops them before it runs out of memory.
	used := max(charged-cachedFiles, 0)
	available := max(limit-used, 0)
	i.MemoryBytes = limit
	i.AvailableBytes = min(i.AvailableBytes, available)
}

func (i *Info) applyCPULimit(g cgroup) {
	quota := max(g.number("cpu.max", 0), g.number("cpu.cfs_quota_us", 0))
	period := max(g.number("cpu.max", 1), g.number("cpu.cfs_period_us", 0))
	if quota <= 0 || period <= 0 {
		return
	}
	cores := (quota + period - 1) / period // rounded up
	i.Cores = min(i.Cores, int(cores))
}

// A cgroup is the directory of one control group. Versions 2 and 1 name its files differently,
// and a missing file reads as 0, so the larger of the two readings is the one that exists.
type cgroup struct {
	root fs.FS
	dir  string
}

func (g cgroup) words(file string) []string {
	text, _ := fs.ReadFile(g.root, path.Join(g.dir, file))
	return strings.Fields(string(text))
}

// number returns one word of a file, or 0 if it is missing or "max".
func (g cgroup) number(file string, index int) int64 {
	words := g.words(file)
	if index >= len(words) {
		return 0
	}
	n, _ := strconv.ParseInt(words[index], 10, 64)
	return n
}

func (g cgroup) memoryStat(name string) int64 {
	for i, word := range g.words("memory.stat") {
		if word == name {
			return g.number("memory.stat", i+1)
		}
	}
	return 0
}
