package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// A connection is an admin client of one cluster, with what commands need to know about that cluster.
type connection struct {
	*admin.Client
	cluster *spec.Cluster
	release func()
	// unreachable lists the controllers whose hosts are out of reach.
	unreachable []string
}

// An onlineFunc is the work of a command that talks to a cluster. Its context ends at --timeout.
type onlineFunc func(ctx context.Context, c *connection, args []string) error

// online gives cmd the flags that find a cluster, and makes it connect to that cluster and call run.
func (a *app) online(cmd *cobra.Command, run onlineFunc) *cobra.Command {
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
		a.stdout = resultWriter{w: a.stdout, progress: a.progress}
		return run(ctx, c, args)
	}
	return cmd
}

// connect finds the nodes that -c FILE gives addresses to, or else the local cluster.
func (a *app) connect(cmd *cobra.Command) (*connection, error) {
	in := a.input(cmd)
	if in.File == "" {
		return a.connectToLocal(cmd)
	}
	cfg, err := config.Load(in)
	if err != nil {
		return nil, err
	}
	if cfg.ClusterID == "" || !slices.ContainsFunc(cfg.Nodes, isControllerWithAddress) {
		return a.connectToLocal(cmd)
	}

	cluster := cfg.Describe(cfg.Chosen())
	client, err := admin.New(cluster)
	if err != nil {
		return nil, cfg.Blame(err)
	}
	return &connection{Client: client, cluster: cluster, release: client.Close}, nil
}

func isControllerWithAddress(n spec.Node) bool {
	return n.Has(spec.RoleController) && n.Addr() != ""
}

func (a *app) connectToLocal(cmd *cobra.Command) (*connection, error) {
	c, err := a.open(cmd)
	if err != nil {
		return nil, err
	}
	if err := checkCanAnswer(c); err != nil {
		c.Release()
		return nil, err
	}
	return &connection{
		Client:      c.Admin,
		cluster:     c.Spec,
		release:     c.Release,
		unreachable: c.Unreachable(spec.RoleController),
	}, nil
}

// checkCanAnswer says at once why a local cluster cannot answer, so that a command does not wait for its timeout.
func checkCanAnswer(c *own.Cluster) error {
	if c.AllStopped() {
		return errDown(c)
	}
	unreachable := c.Unreachable()
	if len(unreachable)+len(c.Stopped()) == len(c.Members) {
		names := strings.Join(unreachable, ", ")
		return fmt.Errorf("cannot tell whether the cluster runs: the hosts of %s are out of reach", names)
	}
	return c.Reachable()
}

// topics returns the named topics, or all if none is named, sorted by name.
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

// outcome returns a call's failure, or the first of its refusals.
func outcome(results *api.Results, err error) error {
	if err != nil {
		return err
	}
	return results.Err()
}
