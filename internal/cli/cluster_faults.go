package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
)

const nodeHelp = `.

NODE is an id, a store member such as store-1, "controller" for the active controller,
"standby" for another, "store-leader" for the member that leads the store,
"brokers" for all brokers, or zone:NAME for all that is in a zone.`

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
		{do: scenario.Pause, short: "Pause nodes with SIGSTOP", done: "paused"},
		{do: scenario.Resume, short: "Let paused nodes go on, with SIGCONT", done: "resumed"},
		{
			do:    scenario.Start,
			until: []scenario.Milestone{scenario.Serving},
			short: "Start stopped nodes, and wait until they serve",
			done:  "started",
		},
		{do: scenario.Isolate, short: "Drop every packet to and from nodes, on an emulated network", done: "isolated"},
		{do: scenario.Stall, short: "Hold every fsync of nodes, on an emulated network", done: "stalled"},
	}
	var commands []*cobra.Command
	for _, action := range actions {
		commands = append(commands, a.nodeActionCommand(action))
	}
	return append(commands, a.clusterFreeze(), a.clusterCut(), a.clusterLose(), a.clusterSlow(), a.clusterHeal())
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

	stepOf := func(args []string) (scenario.Step, error) {
		who := selectors(args...)
		if *zone != "" {
			who = append(who, scenario.Selector(scenario.InZone+*zone))
		}
		return scenario.Step{Do: action.do, Who: who, Until: action.until}, nil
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

func (a *app) clusterFreeze() *cobra.Command {
	const short = "Pause the active controller between a decision and its commit"
	cmd := &cobra.Command{
		Use:   "freeze controller",
		Short: short,
		Long: short + `.

The decision is to create the topic ` + own.ZombieTopic + `, unless another comes first.
If a standby has taken over before "kctl cluster resume controller", the store refuses it.`,
		Example:   "  kctl cluster freeze controller",
		Args:      arguments(1, 1),
		ValidArgs: []string{string(scenario.Controller)},
	}
	stepOf := func(args []string) (scenario.Step, error) {
		step := scenario.Step{Do: scenario.Freeze, Who: selectors(args...)}
		if !step.SelectsOnly(scenario.Controller) {
			return step, usagef(`only "controller" has a write to freeze with; for %s, use kctl cluster pause`, args[0])
		}
		return step, nil
	}
	summarize := func(_ *own.Cluster, step harness.AimedStep) string {
		return forEachNode(step, "frozen, with a write in hand")
	}
	return a.stepCommand(cmd, stepOf, summarize)
}

// checkFreezable refuses a freeze whose request would be answered without a write.
func checkFreezable(ctx context.Context, c *own.Cluster) error {
	img, _, err := c.Admin.Read(ctx, &api.ReadRequest{Topics: []string{own.ZombieTopic}})
	switch {
	case err != nil:
		return err
	case !slices.ContainsFunc(img.Brokers(), metadata.Broker.Active):
		return usagef("the controller can create no topic to freeze with, since no broker is active")
	case img.Topic(own.ZombieTopic) != nil:
		return usagef("an earlier freeze ended before a standby took over; run `kctl topic delete %s` first", own.ZombieTopic)
	}
	return nil
}

// stepCommand makes cmd a command that plays one step.
// The summary is made before the step, while the cluster is still as it was, and printed afterwards.
func (a *app) stepCommand(
	cmd *cobra.Command,
	stepOf func(args []string) (scenario.Step, error),
	summarize func(*own.Cluster, harness.AimedStep) string,
) *cobra.Command {
	timeout := timeoutFlag(cmd, time.Minute)
	return a.local(cmd, func(c *own.Cluster, args []string) error {
		ctx, cancel := timeout.bound(cmd.Context())
		defer cancel()

		step, err := stepOf(args)
		if err != nil {
			return err
		}
		if err := step.CheckAmounts(); err != nil {
			return usagef("%v", err)
		}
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

		if step.Do == scenario.Freeze {
			if err := checkFreezable(ctx, c); err != nil {
				return err
			}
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
