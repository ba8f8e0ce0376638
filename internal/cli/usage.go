package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kctl/kctl/internal/input/config"
)

// noLimit is the most arguments of a command that takes any number.
const noLimit = -1

// arguments accepts from least to most arguments.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least {
			return fmt.Errorf("an argument is missing: %s %s", cmd.Parent().CommandPath(), cmd.Use)
		}
		if most != noLimit && len(args) > most {
			return fmt.Errorf("unexpected argument %q", args[most])
		}
		return nil
	}
}

// refuseUnknownCommand checks the arguments of a group, which are the words that named none of its commands.
func refuseUnknownCommand(group *cobra.Command, args []string) error {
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

// flagError adds a suggestion to an unknown flag.
func flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}

	// After a misspelt command, the flag may be fine for the command that was meant.
	words := cmd.Flags().Args()
	if cmd.HasSubCommands() && len(words) > 0 {
		return refuseUnknownCommand(cmd, words)
	}

	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		names = append(names, "--"+flag.Name)
	})
	return fmt.Errorf("%w%s", err, config.Suggest("--"+unknown.GetSpecifiedName(), names))
}
