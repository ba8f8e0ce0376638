package cli

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/input/config"
)

// checkVariables runs before every command. A misspelt or empty variable leaves a default in force, which
// may be another cluster. So a command refuses one, unless it is listed here as unable to do harm.
func (a *app) checkVariables(cmd *cobra.Command, _ []string) error {
	if readsNoSettings(cmd) {
		return nil
	}
	strays, err := config.Strays(a.drivers)
	if err != nil {
		return err
	}

	if isHarmless(cmd) {
		for _, stray := range strays {
			a.warn(stray.Name + " is no setting, and is ignored" + stray.Hint)
		}
		return nil
	}
	if len(strays) > 0 {
		return refuseStrays(strays)
	}
	return refuseEmptyDirOrFile(cmd)
}

func refuseStrays(strays []config.Stray) error {
	var lines []string
	for _, stray := range strays {
		lines = append(lines, stray.Name+" is no setting"+stray.Hint)
	}
	lines = append(lines, "Nothing was done. Correct or unset each such variable, and try again.")
	return errors.New(strings.Join(lines, "\n"))
}

// refuseEmptyDirOrFile refuses what a script's unset variable leaves of KCTL_DIR=$DIR or -c "$FILE".
func refuseEmptyDirOrFile(cmd *cobra.Command) error {
	if cmd.Flags().Changed("dir") {
		return nil
	}
	if dir, isSet := os.LookupEnv("KCTL_DIR"); isSet && dir == "" {
		return errors.New("KCTL_DIR is empty, so nothing was done; name the cluster's directory, or unset it")
	}
	file := cmd.Flags().Lookup("config-file")
	if file != nil && file.Changed && file.Value.String() == "" {
		return errors.New("-c is empty, so nothing was done; name a file, or leave it out")
	}
	return nil
}

// isHarmless says whether cmd only reads, creates or repairs, or breaks only clusters that it has made itself.
func isHarmless(cmd *cobra.Command) bool {
	path := strings.TrimPrefix(cmd.CommandPath(), "kctl ")
	if path == "topic reassign" {
		list, _ := cmd.Flags().GetBool("list")
		return list
	}
	harmless := []string{
		"bench", "tune", "check", "topology inspect", "doctor", "config show", "node",
		"cluster up", "cluster status", "cluster logs", "cluster start", "cluster resume", "cluster heal",
		"topic create", "topic list", "topic describe", "broker list", "quorum status", "metadata dump",
	}
	return slices.Contains(harmless, path)
}

// readsNoSettings says whether no variable has any bearing on cmd.
func readsNoSettings(cmd *cobra.Command) bool {
	isChildProcess := cmd.Hidden && cmd.Annotations[serverAnnotation] != ""
	if isChildProcess || cmd.HasSubCommands() {
		return true
	}
	withoutSettings := []string{"report", "compare", "setup", "version", "help", "completion", cobra.ShellCompRequestCmd}
	wordAfterKctl := strings.Fields(cmd.CommandPath())[1]
	return slices.Contains(withoutSettings, wordAfterKctl)
}
