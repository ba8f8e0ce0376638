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

func (a *app) faultCommands() []*cobra.Command {
	return []*cobra.Command{
		a.stepCommand(scenario.Stop, "Stop nodes with SIGTERM, and wait until they have handed over and exited", "stopped", scenario.Exited),
		a.stepCommand(scenario.Kill, "Kill nodes with SIGKILL", "killed"),
		a.stepCommand(scenario.Pause, "Freeze nodes with SIGSTOP", "paused"),
		a.stepCommand(scenario.Resume, "Let paused nodes go on, with SIGCONT", "resumed"),
		a.stepCommand(scenario.Start, "Start stopped nodes, and wait until they serve", "started", scenario.Serving),
		a.stepCommand(scenario.Isolate, "Drop every packet to and from nodes, on an emulated network", "isolated"),
		a.clusterCut(),
		a.clusterHeal(),
	}
}

// stepCommand returns a command that does one thing to some nodes.
func (a *app) stepCommand(do scenario.Action, short, done string, until ...scenario.Milestone) *cobra.Command {
	cmd := &cobra.Command{
		Use:               string(do) + " NODE...",
		Short:             short,
		Long:              short + nodeHelp,
		Example:           fmt.Sprintf("  kctl cluster %[1]s 1 2\n  kctl cluster %[1]s --zone a", do),
		ValidArgsFunction: a.completeNode,
	}
	if do.Fault() {
		cmd.Example += fmt.Sprintf("\n  kctl cluster %s controller", do)
	}
	zone := cmd.Flags().String("zone", "", "all that is in the zone `NAME`, beside any NODE")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *zone != "" {
			return nil
		}
		return arguments(1, -1)(cmd, args)
	}
	step := func(args []string) scenario.Step {
		who := selectors(args...)
		if *zone != "" {
			who = append(who, scenario.Selector(scenario.InZone+*zone))
		}
		return scenario.Step{Do: do, Who: who, Until: until}
	}
	return a.playing(cmd, step, func(c *own.Cluster, m harness.AimedStep) (lines []string) {
		for _, name := range m.Names {
			switch state := c.State(name); {
			case state == host.Gone && (do == scenario.Stop || do == scenario.Kill):
				lines = append(lines, fmt.Sprintf("Node %s was not running.", name))
			case state == host.Running && !do.Fault():
				lines = append(lines, fmt.Sprintf("Node %s was already running.", name))
			default:
				lines = append(lines, fmt.Sprintf("Node %s %s.", name, done))
			}
		}
		return lines
	})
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
	step := func(args []string) scenario.Step {
		return scenario.Step{Do: scenario.Cut, Who: selectors(args[0]), From: selectors(args[1]), OneWay: *oneWay}
	}
	return a.playing(cmd, step, func(_ *own.Cluster, m harness.AimedStep) []string {
		form := map[bool]string{false: "Cut between %s and %s.", true: "Cut from %s to %s."}[*oneWay]
		return []string{fmt.Sprintf(form, strings.Join(m.Names, ","), strings.Join(m.Others, ","))}
	})
}

func (a *app) clusterHeal() *cobra.Command {
	cmd := &cobra.Command{Use: "heal", Short: "Undo every isolate and cut", Example: "  kctl cluster heal", Args: arguments(0, 0)}
	step := func([]string) scenario.Step { return scenario.Step{Do: scenario.Heal} }
	return a.playing(cmd, step, func(c *own.Cluster, _ harness.AimedStep) []string {
		if c.Faults().None() {
			return []string{"No link was cut."}
		}
		return []string{"Every link is whole again."}
	})
}

// playing makes cmd a command that plays one step. Its report is made beforehand, and printed afterwards.
func (a *app) playing(cmd *cobra.Command, step func([]string) scenario.Step, report func(*own.Cluster, harness.AimedStep) []string) *cobra.Command {
	timeout := timeoutFlag(cmd, time.Minute)
	return a.local(cmd, func(c *own.Cluster, args []string) error {
		ctx, cancel := timeout.bound(cmd.Context())
		defer cancel()
		asked := step(args)
		switch onLinks := asked.Do.Emulated() || asked.Do == scenario.Heal; {
		case onLinks && c.Spec == nil:
			return c.Reachable()
		case onLinks && c.Remote != nil:
			return usagef("this cluster's links cannot be cut: %v", harness.WhyNotEmulated(true))
		case onLinks && !c.Network.Emulated():
			return usagef("this cluster is on loopback, which has no links to cut; start one with `kctl cluster up --network zones`")
		case onLinks && isDown(c):
			return errDown(c)
		}
		m, err := a.aim(ctx, c, asked)
		switch {
		case err != nil:
			return err
		case len(m.Names) == 0 && m.Do != scenario.Heal, len(m.Others) == 0 && m.Do == scenario.Cut:
			return usagef("that names no running node")
		case len(m.Names) == 1 && slices.Equal(m.Names, m.Others):
			return usagef("both ends are %s, which cannot be cut from itself", m.Names[0])
		}
		lines := report(c, m)
		a.progress.step(fmt.Sprintf("waiting for %s to %s", strings.Join(m.Names, ", "), m.Do))
		player := harness.Player{Fleet: c.Fleet, Subject: c}
		err = c.Watching(ctx, func(ctx context.Context) error {
			_, err := player.Play(ctx, m.Step, func(ctx context.Context, m harness.AimedStep, _ scenario.Milestone) error {
				return c.AwaitServing(ctx, m.Names...)
			})
			return err
		})
		if err == nil {
			_, err = fmt.Fprintln(a.stdout, strings.Join(lines, "\n"))
		}
		return err
	})
}

// selectors reads a user's names of nodes, with commas or spaces between them.
func selectors(args ...string) []scenario.Selector {
	return scenario.Named(strings.FieldsFunc(strings.ToLower(strings.Join(args, " ")), func(r rune) bool { return r == ',' || r == ' ' })...)
}

// aim finds the processes that a user's words mean.
func (a *app) aim(ctx context.Context, c *own.Cluster, step scenario.Step) (harness.AimedStep, error) {
	a.progress.step("looking for the nodes")
	defer a.progress.rest()
	return (&harness.Player{Fleet: c.Fleet, Subject: c}).Aim(ctx, step)
}
