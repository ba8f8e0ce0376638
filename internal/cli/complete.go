package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/spec"
)

// completionTimeout is how long the shell's completion waits for a cluster.
const completionTimeout = 3 * time.Second

// completeFlag completes a flag's value from a fixed list.
func completeFlag(cmd *cobra.Command, name string, choices ...string) {
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

// completeList completes the last item of a flag's comma-separated list, from the choices that it does not have yet.
func completeList(cmd *cobra.Command, name string, choices ...string) {
	complete := func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		finished := typed[:strings.LastIndex(typed, ",")+1]
		chosen := strings.Split(finished, ",")
		var lists []string
		for _, choice := range choices {
			if !slices.Contains(chosen, choice) {
				lists = append(lists, finished+choice)
			}
		}
		return lists, cobra.ShellCompDirectiveNoFileComp
	}
	_ = cmd.RegisterFlagCompletionFunc(name, complete)
}

// completeFiles leaves the completion to the shell, which offers file names.
func completeFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

func (a *app) completeTopic(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.completeFromCluster(cmd, args, topicCompletions), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeBroker(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.completeFromCluster(cmd, args, brokerCompletions), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeNode(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.completeFromCluster(cmd, args, nodeCompletions), cobra.ShellCompDirectiveNoFileComp
}

// A completionLister returns what an argument could be. A tab separates a completion from its description.
type completionLister func(context.Context, *connection) []string

// completeFromCluster completes a command's first argument, if the cluster answers soon.
func (a *app) completeFromCluster(cmd *cobra.Command, args []string, list completionLister) []string {
	if len(args) > 0 {
		return nil
	}
	c, err := a.connect(cmd)
	if err != nil {
		return nil
	}
	defer c.release()

	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	return list(ctx, c)
}

func topicCompletions(ctx context.Context, c *connection) []string {
	topics, err := c.topics(ctx, nil)
	if err != nil {
		return nil
	}
	var names []string
	for _, t := range topics {
		names = append(names, t.Name)
	}
	return names
}

func brokerCompletions(_ context.Context, c *connection) []string {
	var names []string
	for _, n := range c.cluster.Nodes {
		if n.Has(spec.RoleBroker) {
			names = append(names, strconv.Itoa(int(n.ID)))
		}
	}
	return names
}

func nodeCompletions(_ context.Context, c *connection) []string {
	names := []string{
		"controller\tthe active controller",
		"standby\tanother controller",
		"store-leader\tthe member that leads the store",
	}
	for _, n := range c.cluster.Nodes {
		names = append(names, fmt.Sprintf("%d\t%s", n.ID, roles(n.Roles)))
	}
	return names
}
