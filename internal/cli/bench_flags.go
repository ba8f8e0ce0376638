package cli

import (
	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/input/config"
)

// This file has the flags of the commands that run a bench.

// trialFlags are those that say which trials a bench runs.
func trialFlags(cmd *cobra.Command) {
	bind(cmd, "backends", "bench.backends", kindList, "targets, such as zk:classic,etcd,raft, or all (default: a few)")
	generatedTopicFlags(cmd, kindList, "sizes, such as 1k,10k,2m")
	repetitionFlags(cmd)
	bind(cmd, "victim", "bench.victim", "ID", "the broker to stop (default: the one that leads most)")
	bind(cmd, "broker-processes", "bench.broker_processes", "N", "most processes that brokers take; more share them")
	bind(cmd, "trial-timeout", "bench.trial_timeout", "DURATION", "limit on one trial (default: by size)")
	bind(cmd, "recovery-timeout", "bench.recovery_timeout", "DURATION",
		"time to recover from a network's fault (default: by size)")
	bind(cmd, "failure-timeout", "bench.failure_timeouts", "DURATIONS",
		"typical times to notice a death, such as 500ms,2s, or stock for Kafka's own (default "+
			config.DefaultText("failure_timeout")+"; stock for whole clusters)")
	bind(cmd, "probe", "bench.probe", kindBool, "run Kafka clients through each trial, and report their outage")
	bind(cmd, "load", "bench.load", "N", "keep N metadata writes a second going (default: none)")
	bind(cmd, "min-insync-replicas", "bench.min_insync_replicas", "N",
		"count partitions left with fewer (default: the topology's, or 2)")
}

func generatedTopicFlags(cmd *cobra.Command, sizeKind, sizeUsage string) {
	bind(cmd, "partitions", "bench.partitions", sizeKind, sizeUsage)
	bind(cmd, "replicas", "bench.replicas", "N", "replicas of each partition")
	bind(cmd, "partitions-per-topic", "bench.partitions_per_topic", "N", "partitions of each topic")
}

func repetitionFlags(cmd *cobra.Command) {
	bind(cmd, "trials", "bench.trials", "N", "trials of each scenario, target and size")
	bind(cmd, "rounds", "bench.rounds", "N", "fresh clusters that the trials are spread over, at most one for each")
	bind(cmd, "seed", "bench.seed", "N", "seed of every random choice")
}

// kafkaFlags are those that only real Kafka takes.
func kafkaFlags(cmd *cobra.Command) {
	bind(cmd, "properties", "kafka.properties", "FILE", "take real Kafka's timers and threads from your server.properties")
	bind(cmd, "kraft-properties", "kafka.kraft_properties", "FILE", "the same for KRaft (default: --properties)")
	bind(cmd, "kraft-on-3.9", "kafka.kraft_on_3_9", kindBool, "run KRaft on the release that runs on ZooKeeper")
}

// runChoices has the values of those flags of a run that set no config key.
type runChoices struct {
	dryRun bool
	resume string
}

// runFlags are those that say where a run goes, and how much of it is run.
func runFlags(cmd *cobra.Command, budgetUsage string) *runChoices {
	run := &runChoices{}
	bind(cmd, "out", "bench.out", "DIR", "where results go (default: a new directory)")
	bind(cmd, "budget", "bench.budget", "DURATION", budgetUsage)
	cmd.Flags().BoolVar(&run.dryRun, "dry-run", false, "print the plan with its time, memory and disk, and start nothing")
	cmd.Flags().StringVar(&run.resume, "resume", "", "go on with the run in `DIR` that was cut short")
	_ = cmd.MarkFlagDirname("out")
	_ = cmd.MarkFlagDirname("resume")
	return run
}
