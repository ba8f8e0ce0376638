package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// A connection reaches the nodes of one cluster.
type connection struct {
	*admin.Client
	cfg     *spec.Cluster
	release func()
	// unreachable lists the controllers whose hosts are out of reach.
	unreachable []string
}

// online makes cmd a command that talks to a cluster, within --timeout.
func (a *app) online(cmd *cobra.Command, run func(context.Context, *connection, []string) error) *cobra.Command {
	fileFlag(cmd, "reach the nodes that this `FILE` lists")
	dirFlag(cmd)
	timeout := timeoutFlag(cmd, 15*time.Second)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.connect(cmd)
		if err != nil {
			return err
		}
		defer c.release()
		ctx, cancel := timeout.bound(cmd.Context())
		defer cancel()
		a.progress.step("waiting for the controller")
		a.stdout = answer{a.stdout, a.progress}
		return run(ctx, c, args)
	}
	return cmd
}

// A patience is the flag --timeout.
type patience struct{ limit time.Duration }

func timeoutFlag(cmd *cobra.Command, limit time.Duration) *patience {
	p := &patience{limit}
	cmd.Flags().Var(p, "timeout", "how long to wait")
	return p
}

func (p *patience) Type() string { return "DURATION" }

func (p *patience) String() string {
	if p.limit == 0 {
		return ""
	}
	return p.limit.String()
}

func (p *patience) Set(text string) (err error) {
	if p.limit, err = config.ParseDuration(text); err == nil && p.limit == 0 {
		return errors.New("must be more than 0")
	}
	return err
}

func (p *patience) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, p.limit, fmt.Errorf("gave up after %v (--timeout)", p.limit))
}

// connect finds the nodes that -c FILE gives addresses to, or else the local cluster.
func (a *app) connect(cmd *cobra.Command) (*connection, error) {
	if in := a.input(cmd); in.File != "" {
		cfg, err := config.Load(in)
		if err != nil {
			return nil, err
		}
		addressed := func(n spec.Node) bool { return n.Has(spec.RoleController) && n.Addr() != "" }
		if cfg.ClusterID != "" && slices.ContainsFunc(cfg.Nodes, addressed) {
			described := cfg.Describe(cfg.Chosen())
			client, err := admin.New(described)
			if err != nil {
				return nil, cfg.Blame(err)
			}
			return &connection{Client: client, cfg: described, release: client.Close}, nil
		}
	}
	c, err := a.open(cmd)
	if err != nil {
		return nil, err
	}
	unreachable := c.Unreachable()
	switch {
	case isDown(c):
		err = errDown(c)
	case len(unreachable)+len(c.Stopped()) == len(c.Members):
		err = fmt.Errorf("cannot tell whether the cluster runs: the hosts of %s are out of reach",
			strings.Join(unreachable, ", "))
	default:
		err = c.Reachable()
	}
	if err != nil {
		c.Release()
		return nil, err
	}
	return &connection{
		Client:      c.Admin,
		cfg:         c.Spec,
		release:     c.Release,
		unreachable: c.Unreachable(spec.RoleController),
	}, nil
}

// topics returns the named topics, or all by name if none is named.
func (c *connection) topics(ctx context.Context, names []string) ([]*metadata.Topic, error) {
	img, _, err := c.Read(ctx, &api.ReadRequest{AllTopics: len(names) == 0, Topics: names})
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if img.Topic(name) == nil {
			return nil, api.Refuse(api.UnknownTopicOrPartition, "topic %s does not exist", name).Err()
		}
	}
	return img.TopicsByName(), nil
}

func (c *connection) topic(ctx context.Context, name string) (*metadata.Topic, error) {
	topics, err := c.topics(ctx, []string{name})
	if err != nil {
		return nil, err
	}
	return topics[0], nil
}

// completeFrom completes a first argument from the cluster, if that answers soon.
func (a *app) completeFrom(cmd *cobra.Command, args []string, list func(context.Context, *connection) []string) ([]string, cobra.ShellCompDirective) {
	c, err := a.connect(cmd)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer c.release()
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
	defer cancel()
	return list(ctx, c), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeTopic(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.completeFrom(cmd, args, func(ctx context.Context, c *connection) (names []string) {
		topics, _ := c.topics(ctx, nil)
		for _, t := range topics {
			names = append(names, t.Name)
		}
		return names
	})
}

func (a *app) completeBroker(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.completeFrom(cmd, args, func(_ context.Context, c *connection) (names []string) {
		for _, n := range c.cfg.Nodes {
			if n.Has(spec.RoleBroker) {
				names = append(names, strconv.Itoa(int(n.ID)))
			}
		}
		return names
	})
}

func (a *app) completeNode(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.completeFrom(cmd, args, func(_ context.Context, c *connection) []string {
		names := []string{"controller\tthe active controller", "store-leader\tthe member that leads the store"}
		for _, n := range c.cfg.Nodes {
			names = append(names, fmt.Sprintf("%d\t%s", n.ID, roles(n.Roles)))
		}
		return names
	})
}
