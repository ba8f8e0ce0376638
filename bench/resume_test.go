package bench_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/testing/kctltest"
)

func spellTrials(trials []bench.Trial) []string {
	var spelt []string
	for _, t := range trials {
		spelt = append(spelt, fmt.Sprintf("%d %s %s %d", t.Round, t.Backend, t.Scenario, t.Partitions))
	}
	return spelt
}

func TestARunThatIsKilledAndResumedHasEachPlannedTrialOnce(t *testing.T) {
	t.Parallel()
	ctx := kctltest.Context(t)
	work := t.TempDir()
	out := filepath.Join(work, "out")
	writeFile(t, filepath.Join(work, "mine.yaml"), "steps: [{do: stop, who: [victim], until: [released], after: 300ms}]")
	writeFile(t, filepath.Join(work, "config.yaml"), "quorum: 1")

	// Its settings come from a pipe, a variable, flags and files, which are named from its own directory.
	cmd := exec.CommandContext(ctx, absolute(t, os.Args[0]), "bench", "create", "mine.yaml", "-c", "config.yaml",
		"--backends", "etcd,raft", "--topology", "-", "--trials", "2", "--failure-timeout", "3s", "--out", "out")
	cmd.Dir = work
	cmd.Env = append(os.Environ(), "KCTL_SCALE=3")
	cmd.Stdin = strings.NewReader(`{"version": 1, "partitions": [{"topic": "a", "partition": 0, "replicas": [1, 2]}]}`)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	awaitTrials(ctx, t, out, 1)
	wantResumeRefused(t, bench.Options{Resume: out}, "another kctl bench is still running")
	awaitTrials(ctx, t, out, 3)
	if err := cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait()

	dead := read(t, out)
	usersOwn := filepath.Join(out, "cluster-of-mine")
	writeFile(t, usersOwn, "")
	if left := dryRun(t, bench.Options{Drivers: drivers(), Resume: out}); left.Trials != 8-len(dead.Trials) {
		t.Errorf("%d trials are saved, and the plan has %d left", len(dead.Trials), left.Trials)
	}
	if _, _, err := bench.Run(ctx, bench.Options{Drivers: drivers(), Resume: out}); err != nil {
		t.Fatal(err)
	}

	results := read(t, out)
	want := []string{
		"1 etcd create 3", "1 etcd mine 3", "1 raft create 3", "1 raft mine 3",
		"2 raft create 3", "2 raft mine 3", "2 etcd create 3", "2 etcd mine 3",
	}
	if diff := cmp.Diff(want, spellTrials(results.Trials)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(dead.Trials, results.Trials[:len(dead.Trials)]); diff != "" {
		t.Errorf("the saved trials have changed: %s", diff)
	}
	m := results.Manifest
	if !m.Complete || results.Pending != nil || len(m.Resumed) != 1 || !m.Started.Equal(dead.Manifest.Started) {
		t.Errorf("the results are %+v", results)
	}
	left, _ := filepath.Glob(filepath.Join(out, "*"))
	if diff := cmp.Diff([]string{usersOwn, filepath.Join(out, "results.json")}, left); diff != "" {
		t.Errorf("the run left other files: %s", diff)
	}

	again, _, err := bench.Run(ctx, bench.Options{Drivers: drivers(), Resume: out})
	if err != nil || len(again.Trials) != len(want) {
		t.Errorf("resuming a finished run gives %v, with %+v", err, again)
	}
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	resolved, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) *bench.Results {
	t.Helper()
	results, err := bench.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func wantResumeRefused(t *testing.T, opts bench.Options, want string) {
	t.Helper()
	opts.Drivers = drivers()
	_, _, err := bench.Run(t.Context(), opts)
	if _, isUsage := errors.AsType[*config.Error](err); !isUsage || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a usage error with %q", err, want)
	}
}

// cutShort returns the directory of a run that was interrupted as its first cluster began to start.
func cutShort(t *testing.T, opts bench.Options) string {
	t.Helper()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	opts.Progress = func(now bench.Progress) {
		if now.Total > 0 {
			interrupt()
		}
	}
	_, dir, err := bench.Run(ctx, opts)
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("the run ended with %v", err)
	}
	return dir
}

func TestARunIsNotResumedAsAnotherRun(t *testing.T) {
	files := t.TempDir()
	scenarioFile := filepath.Join(files, "mine.yaml")
	configFile := filepath.Join(files, "config.yaml")
	edit := func(change func(*bench.Results)) func(string) map[string]string {
		return func(dir string) map[string]string {
			results := read(t, dir)
			change(results)
			if err := results.Save(dir); err != nil {
				t.Fatal(err)
			}
			return nil
		}
	}
	rewrite := func(path, text string) func(string) map[string]string {
		return func(string) map[string]string {
			writeFile(t, path, text)
			return nil
		}
	}
	give := func(key, value string) func(string) map[string]string {
		return func(string) map[string]string { return map[string]string{key: value} }
	}

	// Each change returns the settings that are given beside --resume.
	changesByMessage := map[string]func(dir string) map[string]string{
		`bench.partitions was "300", and is now "400"`: give("bench.partitions", "400"),
		`the list of targets was "raft"`:               give("bench.backends", "etcd"),
		"goes on in its own directory":                 give("bench.out", files),
		`bench.seed was "5", and is now "6"`:           rewrite(configFile, "bench: {seed: 6}"),
		"the checksum of the scenario mine": rewrite(scenarioFile,
			"steps: [{do: kill, who: [victim], until: [fenced]}]"),

		`begun by kctl "0.9"`:         edit(func(r *bench.Results) { r.Manifest.Version = "0.9" }),
		"begun on 999 cores":          edit(func(r *bench.Results) { r.Manifest.Machine.Cores = 999 }),
		"its results have no plan":    edit(func(r *bench.Results) { r.Pending = nil }),
		"not those of their own plan": edit(func(r *bench.Results) { r.Pending.TrialsByRound = []int{-1} }),
		"is not the one that the plan has": edit(func(r *bench.Results) {
			r.Trials = []bench.Trial{{Scenario: "crash", Backend: "raft"}}
		}),
	}
	for message, change := range changesByMessage {
		writeFile(t, scenarioFile, "steps: [{do: stop, who: [victim], until: [released]}]")
		writeFile(t, configFile, "bench: {seed: 5}")
		opts := options(t, "bench.backends=raft", "bench.scenarios="+scenarioFile)
		opts.File = configFile

		dir := cutShort(t, opts)
		wantResumeRefused(t, bench.Options{Resume: dir, Set: change(dir)}, message)
	}
	wantResumeRefused(t, bench.Options{Resume: files}, "results.json: no such file")
	wantResumeRefused(t, bench.Options{Resume: filepath.Join(files, "nowhere")}, "no such file")
}

func TestOnlyWhatTheDeadRunMadeIsClearedAway(t *testing.T) {
	for cluster, wantGone := range map[string]bool{"cluster-123": true, "data": false, "../cluster-123": false} {
		opts := options(t, "bench.backends=raft")
		dir := cutShort(t, opts)
		results := read(t, dir)
		results.Pending.Cluster = cluster
		path := filepath.Join(dir, cluster)
		if err := errors.Join(results.Save(dir), os.Mkdir(path, 0o755)); err != nil {
			t.Fatal(err)
		}

		// A new run in the same directory clears up as a resumed one does.
		cutShort(t, opts)
		if _, err := os.Stat(path); (err != nil) != wantGone {
			t.Errorf("%s: %v", cluster, err)
		}
	}
}

func TestNoPasswordIsSavedForResuming(t *testing.T) {
	t.Setenv("KCTL_SOURCE_PASSWORD", "hunter2")
	dir := cutShort(t, options(t, "bench.backends=raft", "etcd.password=hunter2"))
	saved, err := os.ReadFile(filepath.Join(dir, "results.json"))
	if err != nil || strings.Contains(string(saved), "hunter2") {
		t.Errorf("%v, with:\n%s", err, saved)
	}
}
