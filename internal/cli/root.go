// Package cli is kctl's command line: it reads flags, calls the packages that do the work, and prints.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/version"
)

// An app is what every command shares.
type app struct {
	drivers        []backend.Driver
	stdin          io.Reader
	stdout, stderr io.Writer
	progress       *progress
	// running says that the command line was understood, and that the command has begun.
	running bool
}

// Run runs one command line, and returns its exit code.
func Run(args []string, drivers []backend.Driver) int {
	ending := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		ending = append(ending, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), ending...)
	defer stop()
	// A second Ctrl-C does not wait for the clean-up.
	defer context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) })()

	a := &app{drivers: drivers, stdin: interruptible{ctx, os.Stdin}, stdout: os.Stdout, stderr: os.Stderr}
	return a.run(ctx, args)
}

// Commands returns the tree of commands, from which the reference in docs/commands.md is written. It is not for running.
func Commands(drivers []backend.Driver) *cobra.Command {
	a := &app{drivers: drivers}
	return a.root()
}

func (a *app) run(ctx context.Context, args []string) int {
	a.progress = &progress{w: a.stderr, began: time.Now()}
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	a.progress.rest()
	return a.finish(ctx, cmd, err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "kctl",
		Short: "Run a Kafka-style controller on etcd, ZooKeeper or raft, and time how it recovers",
		Example: `  kctl bench                  compare the backends
  kctl cluster up             start a cluster to break by hand
  kctl doctor                 see what this machine lacks`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("kctl {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	root.PersistentPreRunE = a.checkVariables
	add := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	add("Measure",
		a.benchCommand(),
		a.tuneCommand(),
		a.checkCommand(),
		a.reportCommand(),
		a.compareCommand(),
		a.topologyCommand(),
	)
	add("Operate",
		a.clusterCommand(),
		a.topicCommand(),
		a.brokerCommand(),
		a.quorumCommand(),
		a.metadataCommand(),
		a.nodeCommand(),
	)
	add("Prepare", a.setupCommand(), a.doctorCommand(), a.configCommand(), a.versionCommand())
	root.AddCommand(a.storeMemberCommand(), a.standInCommand(), switchCommand(), agentCommand(), a.hostMemberCommand())
	addBuiltIns(root)
	a.prepare(root)
	return root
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
				return subcommand(topic, rest)
			}
		case "completion":
			cmd.Example = "  source <(kctl completion bash)"
			for _, shell := range cmd.Commands() {
				shell.Example = fmt.Sprintf("  kctl completion %[1]s > kctl.%[1]s", shell.Name())
			}
		}
	}
}

// prepare makes groups refuse unknown subcommands. When a command's own work begins, it notes that.
func (a *app) prepare(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.running = true
			return run(cmd, args)
		}
	}
	if cmd.HasSubCommands() {
		cmd.Args = subcommand
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	} else if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	for _, child := range cmd.Commands() {
		a.prepare(child)
	}
}

func subcommand(group *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, cmd := range group.Commands() {
		if !cmd.Hidden {
			names = append(names, cmd.Name())
		}
	}
	return fmt.Errorf("unknown command %q%s", args[0], config.Suggest(args[0], names))
}

// group returns a command that only holds others.
func group(name, short, example string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: example}
	cmd.AddCommand(commands...)
	return cmd
}

// outlivePipes is for a command that must clean up: a write to a closed pipe fails, and does not end the process.
func outlivePipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// interruptible lets Ctrl-C end a command that is waiting for its standard input.
type interruptible struct {
	ctx context.Context
	r   io.Reader
}

func (i interruptible) Read(p []byte) (int, error) {
	var n int
	buf, done := make([]byte, len(p)), make(chan error, 1)
	// A read of standard input cannot be cancelled. If it is abandoned, the process is about to exit.
	go func() {
		var err error
		n, err = i.r.Read(buf)
		done <- err
	}()
	select {
	case err := <-done:
		return copy(p, buf[:n]), err
	case <-i.ctx.Done():
		return 0, i.ctx.Err()
	}
}
