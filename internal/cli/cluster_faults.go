package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
)

const nodeHelp = `.

NODE is an id, a store member such as store-1, "controller" for the active controller,
"store-leader" for the member that leads the store, or zone:NAME for all that is in a zone.`

// A nodeAction is a command that does one thing to some nodes.
type nodeAction struct {
	do scenario.Action
	// until is what the command waits for, beyond the action itself.
	until []scenario.Milestone
	short string
	// done completes the sentence "Node 1 ...".
	done string
}

func (a *app) faultCommands() []*cobra.Command {
	actions := []nodeAction{
		{
			do:    scenario.Stop,
			until: []scenario.Milestone{scenario.Exited},
			short: "Stop nodes with SIGTERM, and wait until they have handed over and exited",
			done:  "stopped",
		},
		{do: scenario.Kill, short: "Kill nodes with SIGKILL", done: "killed"},
		{do: scenario.Pause, short: "Freeze nodes with SIGSTOP", done: "paused"},
		{do: scenario.Resume, short: "Let paused nodes go on, with SIGCONT", done: "resumed"},
		{
			do:    scenario.Start,
			until: []scenario.Milestone{scenario.Serving},
			short: "Start stopped nodes, and wait until they serve",
			done:  "started",
		},
		{do: scenario.Isolate, short: "Drop every packet to and from nodes, on an emulated network", done: "isolated"},
	}
	var commands []*cobra.Command
	for _, action := range actions {
		commands = append(commands, a.nodeActionCommand(action))
	}
	return append(commands, a.clusterCut(), a.clusterHeal())
}

func (a *app) nodeActionCommand(action nodeAction) *cobra.Command {
	cmd := &cobra.Command{
		Use:               string(action.do) + " NODE...",
		Short:             action.short,
		Long:              action.short + nodeHelp,
		Example:           fmt.Sprintf("  kctl cluster %[1]s 1 2\n  kctl cluster %[1]s --zone a", action.do),
		ValidArgsFunction: a.completeNode,
	}
	if action.do.Fault() {
		cmd.Example += fmt.Sprintf("\n  kctl cluster %s controller", action.do)
	}
	zone := cmd.Flags().String("zone", "", "all that is in the zone `NAME`, beside any NODE")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *zone != "" {
			return nil
		}
		return arguments(1, noLimit)(cmd, args)
	}

	stepOf := func(args []string) scenario.Step {
		who := selectors(args...)
		if *zone != "" {
			who = append(who, scenario.Selector(scenario.InZone+*zone))
		}
		return scenario.Step{Do: action.do, Who: who, Until: action.until}
	}
	return a.stepCommand(cmd, stepOf, action.summarize)
}

// summarize has a line for each node, by the state that it is in before the action.
func (action nodeAction) summarize(c *own.Cluster, step harness.AimedStep) string {
	ends := action.do == scenario.Stop || action.do == scenario.Kill
	var lines []string
	for _, name := range step.Names {
		state := c.State(name)
		what := action.done
		if state == host.Gone && ends {
			what = "was not running"
		} else if state == host.Running && !action.do.Fault() {
			what = "was already running"
		}
		lines = append(lines, fmt.Sprintf("Node %s %s.", name, what))
	}
	return strings.Join(lines, "\n")
}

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
	stepOf := func(args []string) scenario.Step {
		return scenario.Step{Do: scenario.Cut, Who: selectors(args[0]), From: selectors(args[1]), OneWay: *oneWay}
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

func (a *app) clusterHeal() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "heal",
		Short:   "Undo every isolate and cut",
		Example: "  kctl cluster heal",
		Args:    arguments(0, 0),
	}
	stepOf := func([]string) scenario.Step { return scenario.Step{Do: scenario.Heal} }
	return a.stepCommand(cmd, stepOf, summarizeHeal)
}

func summarizeHeal(c *own.Cluster, _ harness.AimedStep) string {
	if c.Faults().None() {
		return "No link was cut."
	}
	return "Every link is whole again."
}

// stepCommand makes cmd a command that plays one step.
// The summary is made before the step, while the cluster is still as it was, and printed afterwards.
func (a *app) stepCommand(
	cmd *cobra.Command,
	stepOf func(args []string) scenario.Step,
	summarize func(*own.Cluster, harness.AimedStep) string,
) *cobra.Command {
	timeout := timeoutFlag(cmd, time.Minute)
	return a.local(cmd, func(c *own.Cluster, args []string) error {
		ctx, cancel := timeout.bound(cmd.Context())
		defer cancel()

		step := stepOf(args)
		if step.Do.Emulated() || step.Do == scenario.Heal {
			if err := checkLinks(c); err != nil {
				return err
			}
		}
		aimed, err := a.aim(ctx, c, step)
		if err != nil {
			return err
		}
		if err := checkAimed(aimed); err != nil {
			return err
		}

		summary := summarize(c, aimed)
		a.progress.step(fmt.Sprintf("waiting for %s to %s", strings.Join(aimed.Names, ", "), aimed.Do))
		if err := playOn(ctx, c, aimed.Step); err != nil {
			return err
		}
		_, err = fmt.Fprintln(a.stdout, summary)
		return err
	})
}

// checkLinks says why a cluster's links can be neither cut nor healed.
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

// checkAimed refuses a step that would affect nothing.
func checkAimed(step harness.AimedStep) error {
	lacksNodes := step.Do != scenario.Heal && len(step.Names) == 0
	lacksOtherEnd := step.Do == scenario.Cut && len(step.Others) == 0
	if lacksNodes || lacksOtherEnd {
		return usagef("that names no running node")
	}
	if len(step.Names) == 1 && slices.Equal(step.Names, step.Others) {
		return usagef("both ends are %s, which cannot be cut from itself", step.Names[0])
	}
	return nil
}

// playOn plays a step, and ends early if a process that it has started fails.
func playOn(ctx context.Context, c *own.Cluster, step scenario.Step) error {
	player := harness.Player{Fleet: c.Fleet, Subject: c}
	awaitServing := func(ctx context.Context, aimed harness.AimedStep, _ scenario.Milestone) error {
		return c.AwaitServing(ctx, aimed.Names...)
	}
	return c.Watching(ctx, func(ctx context.Context) error {
		_, err := player.Play(ctx, step, awaitServing)
		return err
	})
}

// selectors reads a user's names of nodes, with commas or spaces between them.
func selectors(args ...string) []scenario.Selector {
	text := strings.ToLower(strings.Join(args, " "))
	names := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	return scenario.Named(names...)
}

// aim finds the processes that a user's words mean.
func (a *app) aim(ctx context.Context, c *own.Cluster, step scenario.Step) (harness.AimedStep, error) {
	a.progress.step("looking for the nodes")
	defer a.progress.stop()
	player := harness.Player{Fleet: c.Fleet, Subject: c}
	return player.Aim(ctx, step)
}
