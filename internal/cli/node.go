package cli

import (
	"log/slog"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/node"
	"github.com/kctl/kctl/internal/harness/kafka/standin"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/host/remote"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// serverAnnotation marks a command for which a signal is the ordinary way to stop.
const serverAnnotation = "server"

func (a *app) nodeCommand() *cobra.Command {
	var id int32
	cmd := &cobra.Command{
		Use:   "node -c FILE --id N",
		Short: "Run one node in the foreground",
		Long: `Run one of the nodes that a file lists, until SIGTERM or Ctrl-C. A broker hands over its
leaderships before it stops. Logs go to standard error.`,
		Example:     "  kctl node -c configs/nodes.yaml --id 9001 --dir /var/lib/kctl",
		Args:        arguments(0, 0),
		Annotations: map[string]string{serverAnnotation: "yes"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			described, blame, err := a.describeFor(cmd, id)
			if err != nil {
				return err
			}
			var level slog.Level
			if err := level.UnmarshalText([]byte(described.LogLevel)); err != nil {
				return err
			}
			return blame(node.Run(cmd.Context(), described, id, a.logger(level)))
		},
	}
	a.nodeFlags(cmd, &id, "the id `N` of the node to run")
	return cmd
}

// nodeFlags are those of a command on one node's own directory.
func (a *app) nodeFlags(cmd *cobra.Command, id *int32, idUsage string) {
	fileFlag(cmd, "the `FILE` that lists the cluster's nodes")
	dirFlag(cmd)
	cmd.Flags().Int32Var(id, "id", 0, idUsage)
	_ = cmd.MarkFlagRequired("config-file")
	_ = cmd.MarkFlagRequired("id")
	_ = cmd.RegisterFlagCompletionFunc("id", a.completeListedID)
}

// completeListedID offers the ids of the nodes that the config file lists.
func (a *app) completeListedID(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	cfg, err := a.load(cmd)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var listed []string
	for _, n := range cfg.Nodes {
		listed = append(listed, strconv.Itoa(int(n.ID)))
	}
	return listed, cobra.ShellCompDirectiveNoFileComp
}

// describeFor reads what a local cluster has saved, or else resolves a user's config.
// It also returns a function that adds to the refusal of a key where that key came from.
func (a *app) describeFor(cmd *cobra.Command, id int32) (*spec.Cluster, func(error) error, error) {
	file, _ := cmd.Flags().GetString("config-file")
	if spec.IsSaved(file) {
		// No key of a saved cluster has a source to name.
		var sourceless config.Config
		described, err := spec.Read(filepath.Dir(file), a.drivers)
		return described, sourceless.Blame, err
	}
	cfg, err := a.load(cmd)
	if err != nil {
		return nil, nil, err
	}
	described, err := cfg.ForNode(id)
	return described, cfg.Blame, err
}

func (a *app) logger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: level}))
}

// childCommand returns a hidden command by which kctl runs one of its own processes.
func childCommand(use string, leastArgs int, run func(*cobra.Command, []string) error) *cobra.Command {
	return &cobra.Command{
		Use:                use,
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               arguments(leastArgs, noLimit),
		Annotations:        map[string]string{serverAnnotation: "yes"},
		RunE:               run,
	}
}

func (a *app) storeMemberCommand() *cobra.Command {
	return childCommand("store-member BACKEND [ARG...]", 1, func(cmd *cobra.Command, args []string) error {
		for _, driver := range a.drivers {
			server, serves := driver.(backend.Server)
			if serves && driver.Describe().Name == args[0] {
				return server.Serve(cmd.Context(), args[1:], a.logger(slog.LevelInfo))
			}
		}
		return usagef("%s has no backend %q that runs its own store members", os.Args[0], args[0])
	})
}

func standInCommand() *cobra.Command {
	return childCommand(standin.Command+" SETTINGS", 1, func(cmd *cobra.Command, args []string) error {
		return standin.Run(cmd.Context(), args)
	})
}

func switchCommand() *cobra.Command {
	return childCommand(emulated.Command+" [ARG...]", 0, func(cmd *cobra.Command, args []string) error {
		return emulated.Serve(cmd.Context(), args)
	})
}

func agentCommand() *cobra.Command {
	return childCommand(remote.Command+" DIR", 1, func(cmd *cobra.Command, args []string) error {
		outlivePipes()
		return remote.Serve(cmd.Context(), args[0])
	})
}

func (a *app) hostMemberCommand() *cobra.Command {
	return childCommand(own.MemberCommand+" DIR INDEX", 2, func(_ *cobra.Command, args []string) error {
		return own.BecomeMember(args[0], args[1], a.drivers)
	})
}

func (a *app) maintainMemberCommand() *cobra.Command {
	return childCommand(own.MaintainCommand+" DIR INDEX", 2, func(cmd *cobra.Command, args []string) error {
		return own.MaintainMember(cmd.Context(), args[0], args[1], a.drivers, a.logger(slog.LevelInfo))
	})
}
