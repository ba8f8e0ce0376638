package bench

// This file looks after the directory of the results.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/input/config"
)

const (
	resultsName   = "results.json"
	clusterPrefix = "cluster-"
)

func (p *plan) makeOut() error {
	if err := os.MkdirAll(p.out, 0o755); err != nil {
		return p.cfg.Errorf("bench.out", "%v", err)
	}
	return nil
}

// lockOut keeps a second bench from overwriting the results of one that runs, and from removing its cluster.
func lockOut(dir string) (unlock func(), err error) {
	unlock, err = datadir.Lock(dir)
	if errors.Is(err, datadir.ErrLocked) {
		return nil, &config.Error{Source: dir, Problem: "another kctl bench is still running in this directory"}
	}
	if err != nil {
		return nil, &config.Error{Problem: err.Error()}
	}
	return unlock, nil
}

func (r *runner) file() string { return filepath.Join(r.plan.out, resultsName) }

func (r *runner) save() error {
	// The hosts' clocks are compared again for each trial, and jars may have been copied since.
	r.results.Manifest.Hosts = r.plan.describeHosts()
	return r.results.Save(r.file())
}

// prepareOut makes the first save of a new run.
func (r *runner) prepareOut(ctx context.Context) error {
	if err := r.setEarlierRunAside(ctx); err != nil {
		return err
	}
	if r.plan.listing != nil {
		if err := r.results.Pending.saveListing(r.plan.out, r.plan.listing); err != nil {
			return err
		}
	}
	return r.save()
}

// setEarlierRunAside keeps the results of an earlier run into the same directory, but not what it left if it died.
func (r *runner) setEarlierRunAside(ctx context.Context) error {
	info, err := os.Stat(r.file())
	if err != nil {
		return nil
	}
	if earlier, err := Read(r.file()); err == nil && earlier.Pending != nil {
		if err := clearLeftovers(ctx, r.plan.out, earlier, r.opts); err != nil {
			return err
		}
		if err := earlier.Pending.removeListing(r.plan.out); err != nil {
			return err
		}
	}

	aside := filepath.Join(r.plan.out, "results-"+info.ModTime().Format("2006-01-02-150405.000")+".json")
	if err := os.Rename(r.file(), aside); err != nil {
		return err
	}
	r.opts.Warn("the results of an earlier run are now in " + aside)
	return nil
}

// claimCluster notes a cluster's directory before anything is in it, so that a later kctl knows it for its own.
func (r *runner) claimCluster(dir datadir.Dir) error {
	r.results.Pending.Cluster = filepath.Base(string(dir))
	return r.save()
}

// clearLeftovers removes the cluster that a run had when it died, and a half-written save.
// The cluster's processes died with the run, and the agent on any other machine has cleared up there.
func clearLeftovers(ctx context.Context, out string, dead *Results, opts Options) error {
	if err := atomicfile.RemoveDrafts(filepath.Join(out, resultsName)); err != nil {
		return err
	}
	dir, named := ownFile(out, dead.Pending.Cluster, clusterPrefix)
	if !named {
		return nil
	}
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}

	opts.say("removing " + dir)
	if slices.ContainsFunc(dead.Manifest.Targets, func(t Target) bool { return t.External }) {
		if err := own.EraseFromExternalStore(ctx, dir, opts.Drivers, opts.Warn); err != nil {
			return fmt.Errorf("the interrupted run's data is still in your store: %w", err)
		}
	}
	return os.RemoveAll(dir)
}

// ownFile returns the path of something that a run has made in its directory. A results file may have been
// edited, so it refuses a name that kctl would not have chosen.
func ownFile(out, name, prefix string) (path string, ok bool) {
	return filepath.Join(out, name), strings.HasPrefix(name, prefix) && name == filepath.Base(name)
}
