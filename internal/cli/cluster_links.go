package cli

// This file has the commands that harm a cluster's links and disks, and that take more than a list of nodes.

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/input/config"
)

func (a *app) clusterCut() *cobra.Command {
	const short = "Drop every packet between two nodes, on an emulated network"
	cmd := &cobra.Command{
		Use:               "cut NODE NODE",
		Short:             short,
		Long:              short + nodeHelp + "\nEither end may list several, with commas.",
		Example:           "  kctl cluster cut controller 1,2\n  kctl cluster cut zone:a zone:b --one-way",
		Args:              arguments(2, 2),
		ValidArgsFunction: a.completeNode,
	}
	oneWay := cmd.Flags().Bool("one-way", false, "drop only what the first sends to the second")
	stepOf := func(args []string) (scenario.Step, error) {
		return scenario.Step{Do: scenario.Cut, Who: selectors(args[0]), From: selectors(args[1]), OneWay: *oneWay}, nil
	}
	return a.stepCommand(cmd, stepOf, summarizeCut)
}

func summarizeCut(_ *own.Cluster, step harness.AimedStep) string {
	first := strings.Join(step.Names, ",")
	second := strings.Join(step.Others, ",")
	if step.OneWay {
		return fmt.Sprintf("Cut from %s to %s.", first, second)
	}
	return fmt.Sprintf("Cut between %s and %s.", first, second)
}

func (a *app) clusterLose() *cobra.Command {
	const short = "Drop a share of the packets to and from nodes, on an emulated network"
	cmd := &cobra.Command{
		Use:               "lose NODE... --share SHARE",
		Short:             short,
		Long:              short + nodeHelp,
		Example:           "  kctl cluster lose store-leader --share 5%",
		Args:              arguments(1, noLimit),
		ValidArgsFunction: a.completeNode,
	}
	shareText := cmd.Flags().String("share", "", "the `SHARE` of the packets to drop, such as 5%")
	_ = cmd.MarkFlagRequired("share")
	stepOf := func(args []string) (scenario.Step, error) {
		share, err := config.ParseShare(*shareText)
		if err != nil {
			return scenario.Step{}, usagef("--share: %v", err)
		}
		return scenario.Step{Do: scenario.Lose, Who: selectors(args...), Share: share}, nil
	}
	summarize := func(_ *own.Cluster, step harness.AimedStep) string {
		return forEachNode(step, fmt.Sprintf("loses %s of its packets", step.Share))
	}
	return a.stepCommand(cmd, stepOf, summarize)
}

func (a *app) clusterSlow() *cobra.Command {
	const short = "Slow the links or the disks of nodes, on an emulated network"
	cmd := &cobra.Command{
		Use:               "slow NODE... [--delay D] [--fsync D]",
		Short:             short,
		Long:              short + nodeHelp,
		Example:           "  kctl cluster slow zone:a --delay 100ms\n  kctl cluster slow store-leader --fsync 50ms",
		Args:              arguments(1, noLimit),
		ValidArgsFunction: a.completeNode,
	}
	var delay, fsync timeoutValue
	cmd.Flags().Var(&delay, "delay", "what to add to each round trip")
	cmd.Flags().Var(&fsync, "fsync", "what to add to each fsync")
	stepOf := func(args []string) (scenario.Step, error) {
		return scenario.Step{Do: scenario.Slow, Who: selectors(args...), Delay: delay.limit, Fsync: fsync.limit}, nil
	}
	summarize := func(_ *own.Cluster, step harness.AimedStep) string { return forEachNode(step, "slowed") }
	return a.stepCommand(cmd, stepOf, summarize)
}

func forEachNode(step harness.AimedStep, what string) string {
	var lines []string
	for _, name := range step.Names {
		lines = append(lines, fmt.Sprintf("Node %s %s.", name, what))
	}
	return strings.Join(lines, "\n")
}

func (a *app) clusterHeal() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "heal",
		Short:   "Undo every isolate, cut, lose, slow and stall",
		Example: "  kctl cluster heal",
		Args:    arguments(0, 0),
	}
	stepOf := func([]string) (scenario.Step, error) { return scenario.Step{Do: scenario.Heal}, nil }
	return a.stepCommand(cmd, stepOf, summarizeHeal)
}

func summarizeHeal(c *own.Cluster, _ harness.AimedStep) string {
	if c.Faults().None() {
		return "No link or disk had a fault."
	}
	return "Every link and disk is whole again."
}

// checkLinks says why a cluster's links and disks can be neither harmed nor healed.
func checkLinks(c *own.Cluster) error {
	if c.Spec == nil {
		return c.Reachable()
	}
	if err := c.Hosts.CheckFaults(); err != nil {
		return usagef("%v", err)
	}
	if c.AllStopped() {
		return errDown(c)
	}
	return nil
}
