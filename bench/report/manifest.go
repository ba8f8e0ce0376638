package report

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kctl/kctl/bench"
)

// A fact is one labelled line. Its value is empty if it was not recorded.
type fact struct{ Label, Value string }

// An aspect is conditions of a run, by name, that move its figures for one reason.
type aspect struct {
	why    string
	values map[string]string
}

// variable finds in a run's command what a manifest without Settings has nowhere else.
var variable = regexp.MustCompile(`\bKCTL_(BENCH_VICTIM|CONTROLLER_\w+)=(\S+)`)

// aspects lists what must be equal, for all targets, in runs that are pooled.
func aspects(m bench.Manifest) []aspect {
	machines := hardware("", m.Machine)
	for i, h := range m.Hosts {
		if i == 0 { // kctl's own ran no part of the clusters
			clear(machines)
		}
		name := "host " + h.Address
		maps.Copy(machines, hardware(name+"'s ", h.Machine))
		machines[name+"'s Java"], machines[name+"'s zone"], machines[name+"'s roles"] = h.Java, h.Zone, strings.Join(h.Roles, ",")
	}
	work := map[string]string{"controllers": ifSet(m.Quorum, strconv.Itoa), "topology": m.Topology}
	for _, v := range variable.FindAllStringSubmatch(m.Command, -1) {
		work[strings.Replace(strings.ToLower(v[1]), "_", ".", 1)] = v[2]
	}
	maps.Copy(work, m.Settings)
	var timeouts []string
	for _, ms := range m.FailureTimeoutsMS {
		timeouts = append(timeouts, exactly(ms))
	}
	return []aspect{
		{"that sets how soon a death is noticed", map[string]string{
			"failure timeout": ifSet(m.FailureTimeoutMS, exactly), "failure timeouts": strings.Join(timeouts, ","),
		}},
		{"the clusters have other work to do", work},
		{"another machine has another speed", machines},
		{"other code was measured", map[string]string{"kctl version": m.Version, "Go version": m.Go}},
	}
}

func hardware(owner string, m bench.Machine) map[string]string {
	return map[string]string{
		owner + "system": strings.TrimSpace(m.OS + " " + m.Arch), owner + "kernel": m.Kernel, owner + "processor": m.CPU,
		owner + "cores": ifSet(m.Cores, strconv.Itoa), owner + "memory": ifSet(m.MemoryBytes, byteSize), owner + "file system": m.FileSystem,
	}
}

// slowest returns the machine that ran the clusters, or of several the one with the slowest disk.
func slowest(m bench.Manifest) bench.Machine {
	if len(m.Hosts) == 0 {
		return m.Machine
	}
	return slices.MaxFunc(m.Hosts, func(a, b bench.Host) int { return cmp.Compare(a.FsyncMS, b.FsyncMS) }).Machine
}

func exactly(ms float64) string { return time.Duration(ms * float64(time.Millisecond)).String() }

// facts lists all that was recorded of a run, apart from its targets.
func facts(m bench.Manifest) []fact {
	var all []fact
	for _, a := range aspects(m) {
		for _, name := range slices.Sorted(maps.Keys(a.values)) {
			all = append(all, fact{name, a.values[name]})
		}
	}
	for _, n := range m.Networks {
		asked, _ := networkOf(m, bench.Trial{Network: n.Name, RTTMS: n.RTTMS})
		all = append(all, fact{"network " + asked.label(), fmt.Sprintf("%s; measured: %s between zones, %s within one, fsync %s",
			asked, duration(n.Measured.RTTMS), duration(n.Measured.LocalRTTMS), duration(n.Measured.FsyncMS))})
	}
	all = append(all,
		fact{"fsync probe", ifSet(slowest(m).FsyncMS, duration)},
		fact{"load at the start", ifSet(slowest(m).Load, threeDigits)},
		fact{"seed", ifSet(m.Seed, func(n int64) string { return strconv.FormatInt(n, 10) })},
		fact{"trials asked for", ifSet(m.Trials, strconv.Itoa)},
		fact{"rounds", ifSet(m.Rounds, strconv.Itoa)})
	return slices.DeleteFunc(all, func(f fact) bool { return f.Value == "" })
}

// settings lists what was in force for a target, less what only says where its files or keys were.
func settings(t bench.Target) map[string]string {
	all := map[string]string{"effective failure timeout": ifSet(t.FailureTimeoutMS, exactly)}
	maps.Copy(all, t.Settings)
	all["connect"], _, _ = strings.Cut(all["connect"], "/")
	all["prefix"], all["source"] = "", ""
	if t.External {
		all["store"], all["store members"] = "external", cmp.Or(ifSet(t.StoreMembers, strconv.Itoa), "not known")
		all["client version"], all["api_version"] = cmp.Or(all["client version"], all["api_version"]), ""
	}
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	return all
}

// provenance says in one line when and where a run was made.
func provenance(m bench.Manifest) string {
	m.Machine = slowest(m)
	parts := []string{
		ifSet(m.Version, func(v string) string { return "kctl " + v }),
		ifSet(len(m.Hosts), func(n int) string { return "on " + plural(n, "host") + " such as this" }),
		m.Machine.CPU,
		ifSet(m.Machine.Cores, func(n int) string { return plural(n, "core") }),
		ifSet(m.Machine.MemoryBytes, byteSize),
		ifSet(m.Machine.FsyncMS, func(ms float64) string { return "fsync " + duration(ms) }),
		ifSet(m.Started.UTC(), func(t time.Time) string { return t.Format("2006-01-02 15:04 UTC") }),
	}
	return clean(strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ", "))
}

// cutShort reports whether a run is known not to have finished.
func cutShort(m bench.Manifest) bool { return !m.Complete && !m.Started.IsZero() }

// about returns what a manifest says of a target at a size, and whether it has it at that size.
// The timeout matters only in a run that had several.
func about(m bench.Manifest, key targetKey, partitions int, timeoutMS float64) (t bench.Target, ok bool) {
	for _, o := range m.Targets {
		if keyOf(o) == key && (o.AskedTimeoutMS == 0 || o.AskedTimeoutMS == timeoutMS) {
			if t = o; o.Partitions == partitions {
				return t, true
			}
		}
	}
	return t, false
}

// A difference is a condition with its value in each of two runs.
type difference struct{ name, ours, theirs, why string }

// timer matches the settings that backends derive from the failure timeout.
var timer = regexp.MustCompile(`(?i)timeout|tick|limit$|lease|heartbeat|interval|step_down|backoff`)

// differences lists the settings that keep two runs from being pooled, causes before their effects.
func differences(a, b bench.Manifest) []difference {
	var out []difference
	differ := func(owner, why string, x, y map[string]string) {
		both := maps.Clone(x)
		maps.Copy(both, y)
		for _, name := range slices.Sorted(maps.Keys(both)) {
			follows := owner != "" && a.FailureTimeoutMS != b.FailureTimeoutMS && timer.MatchString(name)
			if x[name] != y[name] && !follows {
				out = appendNew(out, difference{clean(owner + name), cmp.Or(clean(x[name]), "none"), cmp.Or(clean(y[name]), "none"), why})
			}
		}
	}
	theirs := aspects(b)
	for i, ours := range aspects(a) {
		differ("", ours.why, ours.values, theirs[i].values)
	}
	for _, ours := range a.Scenarios {
		for _, theirs := range b.Scenarios {
			if digest := func(d bench.Definition) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(d.Text))) }; ours.Name == theirs.Name {
				differ("", "the file has changed", map[string]string{ours.Name: digest(ours)}, map[string]string{ours.Name: digest(theirs)})
			}
		}
	}
	for _, t := range a.Targets {
		if o, ok := about(b, keyOf(t), t.Partitions, cmp.Or(t.AskedTimeoutMS, a.FailureTimeoutMS)); ok {
			x, y := settings(t), settings(o)
			if t.External != o.External { // and so does nearly all else
				x, y = map[string]string{"store": cmp.Or(x["store"], "local")}, map[string]string{"store": cmp.Or(y["store"], "local")}
			}
			differ(nameOf(t)+"'s ", "another store, or one tuned otherwise, has another speed", x, y)
		}
	}
	return out
}

// drift lists the measured conditions that are far apart. They are never equal, so they keep no runs apart.
func drift(a, b bench.Machine) []difference {
	var out []difference
	// Below the floor, neither run was held up.
	apart := func(x, y, floor float64) bool { return max(x, y) > 2*max(min(x, y), floor) }
	if min(a.FsyncMS, b.FsyncMS) > 0 && apart(a.FsyncMS, b.FsyncMS, 0.25) {
		out = append(out, difference{"fsync probe", duration(a.FsyncMS), duration(b.FsyncMS), "every commit waits for the disk"})
	}
	if min(a.Cores, b.Cores) > 0 && apart(a.Load/float64(a.Cores), b.Load/float64(b.Cores), 0.5) {
		out = append(out, difference{"load at the start", threeDigits(a.Load), threeDigits(b.Load), "busy cores slow every phase"})
	}
	return out
}

// explain words differences, with a sentence for each reason.
func explain(subject string, all []difference) []string {
	var out, items []string
	for i, d := range all {
		items = append(items, fmt.Sprintf("%s (%s against %s)", d.name, d.ours, d.theirs))
		if i == len(all)-1 || all[i+1].why != d.why {
			out, items = append(out, subject+" differ in "+series(items)+": "+d.why), nil
		}
	}
	return out
}
