package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/version"
)

// Commands returns the tree of commands, from which docs/commands.md is written. The tree is not for running.
func Commands(drivers []backend.Driver) *cobra.Command {
	a := &app{drivers: drivers}
	return a.root()
}

func (a *app) backendNames() []string {
	var names []string
	for _, driver := range a.drivers {
		names = append(names, driver.Describe().Name)
	}
	return names
}

func (a *app) root() *cobra.Command {
	const purpose = "Run a Kafka-style controller on a store of your choice, and time how it recovers"
	root := &cobra.Command{
		Use:   "kctl",
		Short: purpose,
		Long:  purpose + ".\nBackends: " + strings.Join(a.backendNames(), ", ") + ".\n\n" + config.WhichAreKafka,
		Example: `  kctl bench        compare the stores, under kctl's own controller
  kctl migration    compare real Kafka on ZooKeeper and on KRaft
  kctl cluster up   start a cluster to break by hand
  kctl doctor       see what this machine lacks`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("kctl {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	root.PersistentPreRunE = a.checkVariables

	addUnderHeading(root, "Measure",
		a.benchCommand(),
		a.migrationCommand(),
		a.tuneCommand(),
		a.checkCommand(),
		a.reportCommand(),
		a.compareCommand(),
		a.topologyCommand(),
	)
	addUnderHeading(root, "Operate",
		a.clusterCommand(),
		a.topicCommand(),
		a.brokerCommand(),
		a.quorumCommand(),
		a.metadataCommand(),
		a.nodeCommand(),
	)
	addUnderHeading(root, "Prepare",
		a.setupCommand(),
		a.doctorCommand(),
		a.configCommand(),
		a.versionCommand(),
	)
	// These commands are hidden. They are how kctl starts its own child processes.
	root.AddCommand(a.storeMemberCommand(), standInCommand(), switchCommand(), agentCommand())
	root.AddCommand(a.hostMemberCommand(), a.maintainMemberCommand())
	addBuiltIns(root)

	a.applyCommonBehavior(root)
	return root
}

// addUnderHeading adds commands that the help lists together.
func addUnderHeading(root *cobra.Command, heading string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: heading, Title: heading + ":"})
	for _, cmd := range commands {
		cmd.GroupID = heading
		root.AddCommand(cmd)
	}
}

// addBuiltIns adds cobra's own commands now, so that they get examples and exit codes like the rest.
func addBuiltIns(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  kctl help cluster up"
			cmd.Args = func(_ *cobra.Command, args []string) error {
				topic, rest, _ := root.Find(args)
				return refuseUnknownCommand(topic, rest)
			}
		case "completion":
			cmd.Example = "  source <(kctl completion bash)"
			for _, shell := range cmd.Commands() {
				shell.Example = fmt.Sprintf("  kctl completion %[1]s > kctl.%[1]s", shell.Name())
			}
		}
	}
}

// applyCommonBehavior gives cmd, and every command below it, what all commands have in common.
func (a *app) applyCommonBehavior(cmd *cobra.Command) {
	// An error from before the command's own work begins is a mistake in the command line.
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.running = true
			return run(cmd, args)
		}
	}

	// Cobra checks the arguments only of a command that can run, so a group runs by printing its help.
	if cmd.HasSubCommands() {
		cmd.Args = refuseUnknownCommand
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	} else if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}

	for _, child := range cmd.Commands() {
		a.applyCommonBehavior(child)
	}
}

// group returns a command that only holds others.
func group(name, short, example string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: example}
	cmd.AddCommand(commands...)
	return cmd
}
