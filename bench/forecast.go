package bench

// This file says how long jobs will take: at first by each target's guess, and then by what this run has seen.

import (
	"sort"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/harness/scenario"
)

// guessError is the factor by which a forecast can be off before the run.
const guessError = 1.5

// trustInGuesses is how much a run must have seen for that to count as much as the guesses do.
const trustInGuesses = 20 * time.Second

// A task is a part of a job that takes about as long in every round.
type task struct {
	target       string
	partitions   int
	rtt, timeout time.Duration
	// scenario is empty for what is no trial: starting, warming up and closing the cluster.
	scenario string
}

func taskOf(j job.Job, scenarioName string) task {
	return task{
		target:     j.Target.String(),
		partitions: j.Shape.Partitions,
		rtt:        j.Network().RTT,
		timeout:    j.Timeout(),
		scenario:   scenarioName,
	}
}

type average struct {
	total time.Duration
	count int
}

type forecast struct {
	plan *plan
	seen map[task]average
	// guessed and took add up the same tasks. Their ratio corrects the guesses for those that have not been seen.
	guessed, took time.Duration
}

func newForecast(p *plan) *forecast { return &forecast{plan: p, seen: map[task]average{}} }

func (f *forecast) paceOf(j job.Job) harness.Pace {
	shape := j.Shape
	// An emulated disk is never faster than the real one.
	shape.Network.Fsync = max(shape.Network.Fsync, f.plan.here.Fsync)
	shape.Cores = f.plan.cores
	return j.Target.Pace(shape)
}

func (f *forecast) guessStart(j job.Job) time.Duration {
	guess := f.paceOf(j).Start
	if j.WarmUp == "" {
		return guess
	}
	if warmUp, err := scenario.Find(j.WarmUp); err == nil {
		guess += f.guessTrial(j, warmUp)
	}
	return guess
}

func (f *forecast) guessTrial(j job.Job, sc scenario.Scenario) time.Duration {
	return f.paceOf(j).Trial(sc, j.Shape)
}

func (f *forecast) learnStart(j job.Job, took time.Duration) {
	f.learn(taskOf(j, ""), f.guessStart(j), took)
}

func (f *forecast) learnTrial(j job.Job, sc scenario.Scenario, took time.Duration) {
	f.learn(taskOf(j, sc.Name), f.guessTrial(j, sc), took)
}

func (f *forecast) learn(t task, guess, took time.Duration) {
	earlier := f.seen[t]
	f.seen[t] = average{total: earlier.total + took, count: earlier.count + 1}
	f.guessed += guess
	f.took += took
}

func (f *forecast) expect(t task, guess func() time.Duration) time.Duration {
	if seen, known := f.seen[t]; known {
		return seen.total / time.Duration(seen.count)
	}
	correction := float64(f.took+trustInGuesses) / float64(f.guessed+trustInGuesses)
	return time.Duration(float64(guess()) * correction)
}

func (f *forecast) start(j job.Job) time.Duration {
	return f.expect(taskOf(j, ""), func() time.Duration { return f.guessStart(j) })
}

// trials allows for bench.scenario_time, which ends a series of slow trials early.
func (f *forecast) trials(j job.Job, pending []job.Series) time.Duration {
	allowance := f.plan.allowance()
	var total time.Duration
	for _, series := range pending {
		sc := series.Scenario
		each := f.expect(taskOf(j, sc.Name), func() time.Duration { return f.guessTrial(j, sc) })
		count := time.Duration(series.Count)
		if allowance > 0 && each > 0 {
			count = min(count, allowance/each+1)
		}
		total += count * each
	}
	return total
}

func (f *forecast) job(j job.Job) time.Duration { return f.start(j) + f.trials(j, j.Trials) }

func (f *forecast) jobs(jobs []job.Job) time.Duration {
	var total time.Duration
	for _, j := range jobs {
		total += f.job(j)
	}
	return total
}

// rounds is the time of whole rounds, each with so many trials of every scenario.
func (f *forecast) rounds(trialsByRound []int) time.Duration {
	timeByTrials := map[int]time.Duration{}
	var total time.Duration
	for _, trials := range trialsByRound {
		if _, known := timeByTrials[trials]; !known {
			timeByTrials[trials] = f.jobs(f.plan.jobsOfRound(1, trials))
		}
		total += timeByTrials[trials]
	}
	return total
}

// fit returns as much of some rounds as fits into a time, which may be nothing. It takes the same trials from every
// target and scenario. Rounds go last, since a fresh cluster proves more than another trial on the same one.
func (f *forecast) fit(trialsByRound []int, available time.Duration) []int {
	rounds := len(trialsByRound)
	isTooMany := func(trials int) bool { return f.rounds(deal(trials+1, rounds)) > available }
	return deal(sort.Search(sum(trialsByRound), isTooMany), rounds)
}
