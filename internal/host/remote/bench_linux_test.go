package remote_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kctl/kctl/bench"
)

// BenchmarkFirstTrial reports how long a run of one trial takes without hosts, on fresh hosts, and on those again.
func BenchmarkFirstTrial(b *testing.B) {
	for _, target := range []string{"zk", "etcd", "raft", "kraft"} {
		h := startHosts(b)
		line := target
		for i, where := range []string{"", "HOSTS", "HOSTS"} {
			began := time.Now()
			h.bench(fmt.Sprint("run", i), "shutdown "+where+" --trials 1 --backends "+target)
			line += fmt.Sprintf(" %.1fs", time.Since(began).Seconds())
		}
		b.Log(line)
	}
}

// BenchmarkAgainstLoopback reports each phase's median without hosts, on hosts, and on hosts without TLS.
func BenchmarkAgainstLoopback(b *testing.B) {
	h := startHosts(b)
	for _, target := range []string{"zk", "etcd", "raft", "kraft"} {
		flags := " --trials 10 --backends " + target
		loopback := h.bench(target+"-loopback", flags)
		secure := h.bench(target+"-tls", "HOSTS"+flags)
		insecure := h.bench(target+"-plain", "HOSTS --insecure"+flags)

		for _, scenario := range []string{"shutdown", "failover"} {
			line := target + " " + scenario
			for _, phase := range []string{"detect", "load", "decide", "commit", "propagate"} {
				line += fmt.Sprintf(", %s %.2f/%.2f/%.2f", phase,
					medianPhase(loopback, scenario, phase),
					medianPhase(secure, scenario, phase),
					medianPhase(insecure, scenario, phase))
			}
			b.Log(line)
		}
	}
}

func medianPhase(results *bench.Results, scenario, phase string) float64 {
	var all []float64
	for _, trial := range results.Trials {
		if trial.Scenario == scenario {
			all = append(all, phasesByName(trial)[phase])
		}
	}
	slices.Sort(all)
	return (all[len(all)/2] + all[(len(all)-1)/2]) / 2
}

func phasesByName(trial bench.Trial) map[string]float64 {
	p := trial.Phases
	return map[string]float64{
		"detect":    p.Detect,
		"load":      p.Load,
		"decide":    p.Decide,
		"commit":    p.Commit,
		"propagate": p.Propagate,
	}
}
