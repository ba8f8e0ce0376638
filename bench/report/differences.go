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

	"github.com/kctl/kctl/bench"
)

// A conditionSet holds some conditions of a run, by name, which all move its figures for the same reason.
type conditionSet struct {
	why    string
	values map[string]string
}

// conditionsOf lists what must be equal, whatever the target, in runs that are pooled.
func conditionsOf(m bench.Manifest) []conditionSet {
	return []conditionSet{
		{"that sets how soon a death is noticed", timeoutConditions(m)},
		{"the clusters have other work to do", workConditions(m)},
		{"another machine has another speed", machineConditions(m)},
		{"other code was measured", map[string]string{"kctl version": m.Version, "Go version": m.Go}},
	}
}

func timeoutConditions(m bench.Manifest) map[string]string {
	var timeouts []string
	for _, ms := range m.FailureTimeoutsMS {
		timeouts = append(timeouts, exactDuration(ms))
	}
	hasOwnTimers := slices.ContainsFunc(m.Targets, func(t bench.Target) bool { return t.OwnTimers })
	return map[string]string{
		"failure timeout":  cmp.Or(ifSet(m.FailureTimeoutMS, exactDuration), textIf(hasOwnTimers, "stock")),
		"failure timeouts": strings.Join(timeouts, ","),
	}
}

// settingInCommand finds a setting that a run's command gives as an environment variable.
// The manifest of an older release has no Settings, and records it nowhere else.
var settingInCommand = regexp.MustCompile(`\bKCTL_(BENCH_VICTIM|CONTROLLER_\w+)=(\S+)`)

func workConditions(m bench.Manifest) map[string]string {
	values := map[string]string{
		"controllers": ifSet(m.Quorum, strconv.Itoa),
		"topology":    m.Topology,
	}
	for _, match := range settingInCommand.FindAllStringSubmatch(m.Command, -1) {
		variable, value := match[1], match[2]
		key := strings.Replace(strings.ToLower(variable), "_", ".", 1)
		values[key] = value
	}
	maps.Copy(values, m.Settings)
	return values
}

// machineConditions describes the machines that ran the clusters. With hosts, kctl's own machine is not among them.
func machineConditions(m bench.Manifest) map[string]string {
	if len(m.Hosts) == 0 {
		return hardware("", m.Machine)
	}
	values := map[string]string{}
	for _, h := range m.Hosts {
		owner := "host " + h.Address + "'s "
		maps.Copy(values, hardware(owner, h.Machine))
		values[owner+"Java"] = h.Java
		values[owner+"zone"] = h.Zone
		values[owner+"roles"] = strings.Join(h.Roles, ",")
	}
	return values
}

func hardware(owner string, m bench.Machine) map[string]string {
	return map[string]string{
		owner + "system":      strings.TrimSpace(m.OS + " " + m.Arch),
		owner + "kernel":      m.Kernel,
		owner + "processor":   m.CPU,
		owner + "cores":       ifSet(m.Cores, strconv.Itoa),
		owner + "memory":      ifSet(m.MemoryBytes, byteSize),
		owner + "file system": m.FileSystem,
	}
}

// A difference is a condition that has one value in a first run, and another in a second.
type difference struct {
	name          string
	first, second string
	why           string // the reason why it moves figures
}

// differences lists the settings that keep two runs from being pooled, causes before their effects.
func differences(a, b bench.Manifest) []difference {
	var all []difference
	conditionsOfB := conditionsOf(b)
	for i, set := range conditionsOf(a) {
		all = appendNew(all, differingValues("", set.why, set.values, conditionsOfB[i].values)...)
	}
	all = appendNew(all, changedScenarioFiles(a, b)...)
	return appendNew(all, differingTargets(a, b)...)
}

// differingValues compares two sets of named values. It puts owner before each name.
func differingValues(owner, why string, first, second map[string]string) []difference {
	union := maps.Clone(first)
	maps.Copy(union, second)

	var all []difference
	for _, name := range slices.Sorted(maps.Keys(union)) {
		if first[name] != second[name] {
			all = append(all, difference{
				name:   clean(owner + name),
				first:  cmp.Or(clean(first[name]), "none"),
				second: cmp.Or(clean(second[name]), "none"),
				why:    why,
			})
		}
	}
	return all
}

// changedScenarioFiles lists the user's scenarios that both runs played under one name, but from different texts.
func changedScenarioFiles(a, b bench.Manifest) []difference {
	var all []difference
	for _, first := range a.Scenarios {
		for _, second := range b.Scenarios {
			if first.Name == second.Name && checksum(first) != checksum(second) {
				all = append(all, difference{
					name:   clean(first.Name),
					first:  checksum(first),
					second: checksum(second),
					why:    "the file has changed",
				})
			}
		}
	}
	return all
}

func checksum(d bench.Definition) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(d.Text)))
}

// timerSetting matches the names of the settings that backends derive from the failure timeout.
var timerSetting = regexp.MustCompile(`(?i)timeout|tick|limit$|lease|heartbeat|interval|step_down|backoff`)

func isTimer(name, _ string) bool { return timerSetting.MatchString(name) }

// differingTargets compares the settings of each target that both runs have at the same size.
func differingTargets(a, b bench.Manifest) []difference {
	const why = "another store, or one tuned otherwise, has another speed"

	var all []difference
	for _, inA := range a.Targets {
		timeout := timeoutOfTarget(inA)
		timeout.ms = cmp.Or(timeout.ms, a.FailureTimeoutMS)
		inB, ok := findTarget(b, keyOfTarget(inA), inA.Partitions, timeout)
		if !ok {
			continue
		}

		first, second := targetSettings(inA), targetSettings(inB)
		if inA.External != inB.External {
			// Nearly every setting differs between a local store and an external one, so only that cause is named.
			first = map[string]string{"store": cmp.Or(first["store"], "local")}
			second = map[string]string{"store": cmp.Or(second["store"], "local")}
		}
		if a.FailureTimeoutMS != b.FailureTimeoutMS {
			// The timers only follow from the failure timeout, which has been named already.
			maps.DeleteFunc(first, isTimer)
			maps.DeleteFunc(second, isTimer)
		}
		all = append(all, differingValues(nameOf(inA)+"'s ", why, first, second)...)
	}
	return all
}

// An fsync or a load up to these holds no run up, so that differences below them do not matter.
const (
	harmlessFsyncMS     = 0.25
	harmlessLoadPerCore = 0.5
)

// measuredDifferences lists the measured conditions that are far apart in two runs.
// Measurements are never equal, so these are worth a warning, but keep no runs from being pooled.
func measuredDifferences(first, second bench.Manifest) []difference {
	a, b := slowestMachine(first), slowestMachine(second)

	var all []difference
	if a.FsyncMS > 0 && b.FsyncMS > 0 && farApart(a.FsyncMS, b.FsyncMS, harmlessFsyncMS) {
		all = append(all, difference{
			name:   "fsync probe",
			first:  duration(a.FsyncMS),
			second: duration(b.FsyncMS),
			why:    "every commit waits for the disk",
		})
	}
	if a.Cores > 0 && b.Cores > 0 && farApart(loadPerCore(a), loadPerCore(b), harmlessLoadPerCore) {
		all = append(all, difference{
			name:   "load at the start",
			first:  threeDigits(a.Load),
			second: threeDigits(b.Load),
			why:    "busy cores slow every phase",
		})
	}
	return all
}

func loadPerCore(m bench.Machine) float64 { return m.Load / float64(m.Cores) }

// farApart reports whether the higher value is more than twice the lower, and more than twice what is harmless.
func farApart(x, y, harmless float64) bool {
	lower := max(min(x, y), harmless)
	return max(x, y) > 2*lower
}

// explainDifferences returns a sentence for each stretch of differences that share their reason.
func explainDifferences(subject string, all []difference) []string {
	var sentences, items []string
	for i, d := range all {
		items = append(items, fmt.Sprintf("%s (%s against %s)", d.name, d.first, d.second))

		lastWithThisReason := i == len(all)-1 || all[i+1].why != d.why
		if lastWithThisReason {
			sentences = append(sentences, subject+" differ in "+andList(items)+": "+d.why)
			items = nil
		}
	}
	return sentences
}
