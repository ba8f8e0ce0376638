package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kctl/kctl/bench"
)

// A fact is one labelled line. Its value is empty if it was not recorded.
type fact struct{ Label, Value string }

// cutShort reports whether a run is known not to have finished.
func cutShort(m bench.Manifest) bool { return !m.Complete && !m.Started.IsZero() }

// An askedTimeout is one of a run's failure timeouts, as one target had it.
type askedTimeout struct {
	ms        float64
	ownTimers bool
}

func timeoutOfTarget(t bench.Target) askedTimeout {
	return askedTimeout{ms: t.AskedTimeoutMS, ownTimers: t.OwnTimers}
}

// findTarget returns what a manifest says of a target at a size. If the manifest lacks that size, it returns the
// target's last entry and false. The timeout matters only in a run that had several.
func findTarget(m bench.Manifest, key targetKey, partitions int, timeout askedTimeout) (bench.Target, bool) {
	var atOtherSize bench.Target
	for _, t := range m.Targets {
		timeoutFits := t.AskedTimeoutMS == 0 || timeoutOfTarget(t) == timeout
		if keyOfTarget(t) != key || !timeoutFits {
			continue
		}
		if t.Partitions == partitions {
			return t, true
		}
		atOtherSize = t
	}
	return atOtherSize, false
}

// slowestMachine returns the machine that ran the clusters, or if there were several, the one with the slowest disk.
func slowestMachine(m bench.Manifest) bench.Machine {
	if len(m.Hosts) == 0 {
		return m.Machine
	}
	return slices.MaxFunc(m.Hosts, func(a, b bench.Host) int { return cmp.Compare(a.FsyncMS, b.FsyncMS) }).Machine
}

// runFacts lists all that was recorded of a run, apart from its targets.
func runFacts(m bench.Manifest) []fact {
	var facts []fact
	for _, set := range conditionsOf(m) {
		for _, name := range slices.Sorted(maps.Keys(set.values)) {
			facts = append(facts, fact{name, set.values[name]})
		}
	}
	for _, n := range m.Networks {
		facts = append(facts, networkFact(m, n))
	}

	machine := slowestMachine(m)
	facts = append(facts,
		fact{"fsync probe", ifSet(machine.FsyncMS, duration)},
		fact{"load at the start", ifSet(machine.Load, threeDigits)},
		fact{"seed", textIf(m.Seed != 0, strconv.FormatInt(m.Seed, 10))},
		fact{"trials asked for", ifSet(m.Trials, strconv.Itoa)},
		fact{"rounds", ifSet(m.Rounds, strconv.Itoa)},
	)
	return filter(facts, func(f fact) bool { return f.Value != "" })
}

func networkFact(m bench.Manifest, n bench.Network) fact {
	asked, _ := networkOf(m, bench.Trial{Network: n.Name, RTTMS: n.RTTMS})
	return fact{
		Label: "network " + asked.label(),
		Value: fmt.Sprintf("%s; measured: %s between zones, %s within one, fsync %s",
			asked, duration(n.Measured.RTTMS), duration(n.Measured.LocalRTTMS), duration(n.Measured.FsyncMS)),
	}
}

// targetSettings returns the settings that were in force for a target, by name.
func targetSettings(t bench.Target) map[string]string {
	settings := map[string]string{"effective failure timeout": ifSet(t.FailureTimeoutMS, exactDuration)}
	settings["effective timeout of the controller"] = ifSet(t.ControllerTimeoutMS, exactDuration)
	maps.Copy(settings, t.Settings)

	// Where the target's files or keys were differs from run to run, and moves no figure.
	delete(settings, "prefix")
	delete(settings, "source")
	servers, _, _ := strings.Cut(settings["connect"], "/")
	settings["connect"] = servers

	if t.External {
		settings["store"] = "external"
		settings["store members"] = cmp.Or(ifSet(t.StoreMembers, strconv.Itoa), "not known")
		// The version that was recorded is that of kctl's client, which says nothing of the user's servers.
		settings["client version"] = cmp.Or(settings["client version"], settings["api_version"])
		delete(settings, "api_version")
	}

	maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })
	return settings
}

// targetFacts lists a target's settings in a run. A value that holds only at some sizes is given with those sizes.
func targetFacts(m bench.Manifest, key targetKey) []fact {
	entries := filter(m.Targets, func(t bench.Target) bool { return keyOfTarget(t) == key })

	sizesOf := map[fact][]string{}
	for _, t := range entries {
		size := shortCount(t.Partitions)
		if t.AskedTimeoutMS != 0 {
			size += " and " + exactDuration(t.AskedTimeoutMS)
		}
		for name, value := range targetSettings(t) {
			setting := fact{name, value}
			sizesOf[setting] = append(sizesOf[setting], size)
		}
	}

	facts := slices.SortedFunc(maps.Keys(sizesOf), func(a, b fact) int {
		return cmp.Or(cmp.Compare(a.Label, b.Label), cmp.Compare(a.Value, b.Value))
	})
	for i, f := range facts {
		if sizes := sizesOf[f]; len(sizes) < len(entries) {
			facts[i].Value += " (at " + strings.Join(sizes, ", ") + ")"
		}
	}
	return facts
}

// provenance says in one line when and where a run was made.
func provenance(m bench.Manifest) string {
	machine := slowestMachine(m)
	return clean(commaList(
		textIf(m.Version != "", "kctl "+m.Version),
		textIf(len(m.Hosts) > 0, "on "+plural(len(m.Hosts), "host")+" such as this"),
		machine.CPU,
		textIf(machine.Cores != 0, plural(machine.Cores, "core")),
		ifSet(machine.MemoryBytes, byteSize),
		textIf(machine.FsyncMS != 0, "fsync "+duration(machine.FsyncMS)),
		textIf(!m.Started.IsZero(), m.Started.UTC().Format("2006-01-02 15:04 UTC")),
	))
}
