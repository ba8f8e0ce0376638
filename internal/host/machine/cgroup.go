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
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) < 3 {
			continue
		}
		// Version 2 names no controller. In a container only the top of the path may exist.
		for group := path.Join("/", parts[2]); ; group = path.Dir(group) {
			i.applyCgroup(cgroup{root, path.Join("sys/fs/cgroup", parts[1], group)})
			if group == "/" {
				break
			}
		}
	}
}

func (i *Info) applyCgroup(g cgroup) {
	if limit := max(g.number("memory.max", 0), g.number("memory.limit_in_bytes", 0)); limit > 0 && limit < i.MemoryBytes {
		used := max(g.number("memory.current", 0), g.number("memory.usage_in_bytes", 0))
		// The kernel drops cached files before it runs out.
		used -= max(g.stat("inactive_file")+g.stat("active_file"), g.stat("total_inactive_file")+g.stat("total_active_file"))
		i.MemoryBytes = limit
		i.AvailableBytes = min(i.AvailableBytes, max(limit-max(used, 0), 0))
	}
	quota := max(g.number("cpu.max", 0), g.number("cpu.cfs_quota_us", 0))
	if period := max(g.number("cpu.max", 1), g.number("cpu.cfs_period_us", 0)); quota > 0 && period > 0 {
		i.Cores = min(i.Cores, int((quota+period-1)/period))
	}
}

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

func (g cgroup) stat(name string) int64 {
	for i, word := range g.words("memory.stat") {
		if word == name {
			return g.number("memory.stat", i+1)
		}
	}
	return 0
}
