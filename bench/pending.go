package bench

// This file has what an unfinished run saves in order to be resumed.

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
)

// Pending is what [Options.Resume] needs of an unfinished run. It has no passwords.
type Pending struct {
	// File is the config file, and Set has what flags and variables gave, by key. Paths are absolute.
	File string            `json:"file,omitempty"`
	Set  map[string]string `json:"set"`
	// Work has all that the trials depend on and that is not at its default, as text.
	Work map[string]string `json:"work"`
	// TrialsByRound has the trials of each scenario, target and size in every round, finished or not.
	TrialsByRound []int `json:"trials_by_round"`

	// Cluster names the directory, beside the results, of the cluster that was started last.
	Cluster string `json:"cluster,omitempty"`
	// Listing names a copy of the user's topology there, since its source may be a pipe or a live cluster.
	Listing       string `json:"listing,omitempty"`
	ListingSHA256 string `json:"listing_sha256,omitempty"`
}

const listingPrefix = "resume-topology-"

func (p *plan) pending(opts Options) *Pending {
	pending := &Pending{Set: maps.Clone(p.given), Work: p.work()}
	if opts.File != "" {
		pending.File = absolute(opts.File)
	}

	// What can run on this machine may have changed by then.
	pending.Set["bench.backends"] = joinWithCommas(p.choice.Targets, harness.Target.String)
	if _, given := pending.Set["bench.scenarios"]; given {
		pending.Set["bench.scenarios"] = joinWithCommas(p.cfg.Bench.Scenarios, scenarioFromAnywhere)
	}
	if p.isMigration() {
		pending.Set["kafka.whole_partitions"] = strconv.Itoa(p.migration.WholePartitions)
	}
	return pending
}

// absolute leaves a path as it is if there is no working directory to resolve it in.
func absolute(path string) string {
	if resolved, err := filepath.Abs(path); err == nil {
		return resolved
	}
	return path
}

func scenarioFromAnywhere(name string) string {
	if config.IsFile(name) {
		return absolute(name)
	}
	return name
}

// keysBesideTheWork may differ when a run is resumed. So may those of the sections "source" and "tune".
// The work has the scenarios, targets and sizes themselves, and not the words that named them.
var keysBesideTheWork = []string{
	"dir", "bench.out", "bench.budget", "bench.scenarios", "bench.backends", "kafka.whole_partitions",
}

// settingsOfTheWork returns those that are not at their defaults. It must be called before a listing changes any.
func settingsOfTheWork(cfg *config.Config) map[string]string {
	return changedSettings(cfg, func(key string) bool {
		section, _, _ := strings.Cut(key, ".")
		return !slices.Contains(keysBesideTheWork, key) && section != "source" && section != "tune"
	})
}

func (p *plan) work() map[string]string {
	work := maps.Clone(p.settings)
	work["the list of targets"] = joinWithCommas(p.choice.Targets, harness.Target.String)
	work["the list of scenarios"] = joinWithCommas(p.choice.Scenarios, func(s scenario.Scenario) string { return s.Name })
	for _, sc := range p.choice.Scenarios {
		if sc.Own {
			work["the checksum of the scenario "+sc.Name] = checksum([]byte(sc.Text))
		}
	}
	work["the checksum of the brokers' racks"] = checksum(fmt.Append(nil, p.cells[0].shape.Brokers))
	for _, file := range p.describeProperties() {
		for key, value := range file.Taken {
			work[key+" on "+strings.Join(file.Sides, " and ")] = value
		}
	}
	if p.isMigration() {
		work["the size of the whole clusters"] = strconv.Itoa(p.migration.WholePartitions)
	}
	return work
}

func checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// checkWork names the first thing that would make the remaining trials differ from the saved ones.
func (p *Pending) checkWork(now map[string]string) error {
	all := maps.Clone(now)
	maps.Copy(all, p.Work)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if p.Work[key] != now[key] {
			return fmt.Errorf("%s was %s, and is now %s; give it as it was, or start a new run",
				key, quotedOrDefault(p.Work[key]), quotedOrDefault(now[key]))
		}
	}
	return nil
}

func quotedOrDefault(value string) string {
	if value == "" {
		return "at its default"
	}
	return fmt.Sprintf("%.70q", value)
}

func (p *Pending) saveListing(out string, listed *topology.Topology) error {
	data, err := json.Marshal(listed)
	if err != nil {
		return err
	}
	p.Listing = listingPrefix + rand.Text() + ".json"
	p.ListingSHA256 = checksum(data)
	return atomicfile.Write(filepath.Join(out, p.Listing), data, 0o644)
}

// readListing returns nil for a run on generated topics.
func (p *Pending) readListing(out string) (*topology.Topology, error) {
	path, named := ownFile(out, p.Listing, listingPrefix)
	if !named {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("its copy of the topology is gone: %w", err)
	}
	if checksum(data) != p.ListingSHA256 {
		return nil, fmt.Errorf("its copy of the topology, %s, is damaged", path)
	}
	var listed topology.Topology
	return &listed, json.Unmarshal(data, &listed)
}

func (p *Pending) removeListing(out string) error {
	path, named := ownFile(out, p.Listing, listingPrefix)
	if !named {
		return nil
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
