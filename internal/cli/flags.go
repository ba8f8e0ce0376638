package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// A setting is a flag that overrides a config key. The config loader reads its text.
type setting struct {
	key, kind, text string
}

// The kinds of setting that are more than a word in the help.
const (
	kindList = "LIST"
	kindBool = "bool"
)

func (s *setting) String() string { return s.text }
func (s *setting) Type() string   { return s.kind }

func (s *setting) Set(text string) error {
	if s.kind == kindList && s.text != "" {
		text = s.text + "," + text
	}
	s.text = text
	return nil
}

// KeyOf returns the config key that a flag sets, or "" if it sets none.
func KeyOf(flag *pflag.Flag) string {
	if s, ok := flag.Value.(*setting); ok {
		return s.key
	}
	return ""
}

// bind adds a flag that sets a config key, with the key's default in its help.
func bind(cmd *cobra.Command, name, key, kind, usage string) {
	flag := cmd.Flags().VarPF(&setting{key: key, kind: kind}, name, "", usage)
	if kind == kindBool {
		flag.NoOptDefVal = "true"
	} else if text := config.DefaultText(key); text != "" && !strings.Contains(usage, "(default") {
		flag.Usage += " (default " + text + ")"
	}
}

// fileFlag adds -c. It is also spelled --config, except where that sets a topic's config, as in Kafka.
func fileFlag(cmd *cobra.Command, usage string) {
	if cmd.Flags().Lookup("config") == nil {
		cmd.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
			if name == "config" {
				return "config-file"
			}
			return pflag.NormalizedName(name)
		})
	}
	cmd.Flags().StringP("config-file", "c", "", usage)
	_ = cmd.MarkFlagFilename("config-file", "yaml", "yml", "toml", "json")
}

const configFileUsage = "read settings from a YAML, TOML or JSON `FILE`"

func dirFlag(cmd *cobra.Command) {
	bind(cmd, "dir", "dir", "DIR", "the cluster's directory, also KCTL_DIR")
	_ = cmd.MarkFlagDirname("dir")
}

// shapeFlags are the settings that `cluster up`, `bench` and `tune` share.
func shapeFlags(cmd *cobra.Command) {
	bind(cmd, "brokers", "brokers", "N", "brokers")
	bind(cmd, "quorum", "quorum", "N", "controllers, and members of the store: 1, 3 or 5")
	if cmd.Name() == "up" {
		bind(cmd, "failure-timeout", "failure_timeout", "DURATION", "typical time to notice a death")
	}
	bind(cmd, "topology", "topology", "SOURCE", "take brokers and topics from a listing, - or kafka://HOST:PORT")
	sourceFlags(cmd)
	networkFlags(cmd)
}

func networkFlags(cmd *cobra.Command) {
	bind(cmd, "network", "network.preset", "NAME", "emulate hosts on lan, zones or regions")
	if cmd.Name() == "bench" {
		bind(cmd, "rtt", "network.rtt", kindList, "round trips between zones, such as 1ms,30ms (default: the network's)")
	} else {
		bind(cmd, "rtt", "network.rtt", "DURATION", "the round trip between zones (default: the network's)")
	}
	bind(cmd, "fsync", "network.fsync", "DURATION", "the time of an fsync; 0 for the machine's (default: the network's)")
	completeFlag(cmd, "network", config.Presets()...)
	hostFlags(cmd)
	bind(cmd, "insecure", "allow_plaintext", kindBool, "let everything on the hosts listen without TLS, as real Kafka needs")
}

func hostFlags(cmd *cobra.Command) {
	bind(cmd, "hosts", "hosts", kindList, "run on your own machines, through ssh, such as a,b,c")
	bind(cmd, "ssh-config", "ssh_config", "FILE", "hand this to ssh as -F")
}

func sourceFlags(cmd *cobra.Command) {
	bind(cmd, "racks", "racks_file", "FILE", "give the brokers racks, which are zones: an id and a rack on each line")
	bind(cmd, "scale", "scale", "N", "multiply the topology's topics")
	bind(cmd, "source-tls", "source.tls", kindBool, "connect to kafka:// with TLS")
	bind(cmd, "source-ca-file", "source.ca_file", "FILE", "trust this CA for kafka://")
	bind(cmd, "source-sasl", "source.sasl", "NAME", "plain, scram-sha-256 or scram-sha-512")
	bind(cmd, "source-user", "source.user", "NAME", "SASL user; the password comes from KCTL_SOURCE_PASSWORD")
	completeFlag(cmd, "source-sasl", "plain", "scram-sha-256", "scram-sha-512")
}

// input gathers cmd's config file and settings.
func (a *app) input(cmd *cobra.Command) config.Input {
	in := config.Input{Drivers: a.drivers, Flags: map[string]config.Flag{}}
	in.File, _ = cmd.Flags().GetString("config-file")
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if s, ok := flag.Value.(*setting); ok {
			in.Flags[s.key] = config.Flag{Name: "--" + flag.Name, Value: s.text}
		}
	})
	// To name what a local cluster has saved is to name its directory.
	if spec.IsSaved(in.File) && cmd.Flags().Lookup("dir") != nil && cmd.Name() != "show" {
		in.Flags["dir"], in.File = cmp.Or(in.Flags["dir"], config.Flag{Name: "-c", Value: filepath.Dir(in.File)}), ""
	}
	return in
}

func (a *app) load(cmd *cobra.Command) (*config.Config, error) { return config.Load(a.input(cmd)) }

// A choice is a flag with one of a few values. The first is the default.
type choice struct {
	value   string
	choices []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "NAME" }

func (c *choice) Set(text string) error {
	if c.value = strings.ToLower(text); !slices.Contains(c.choices, c.value) {
		return errors.New("choose from " + strings.Join(c.choices, ", "))
	}
	return nil
}

func (c *choice) json() bool { return c.value == "json" }

// formatFlag adds --format, of which the first is the default.
func formatFlag[F ~string](cmd *cobra.Command, formats ...F) *choice {
	return choiceFlag(cmd, "format", formats...)
}

func choiceFlag[T ~string](cmd *cobra.Command, name string, values ...T) *choice {
	c := &choice{value: string(values[0])}
	for _, value := range values {
		c.choices = append(c.choices, string(value))
	}
	cmd.Flags().Var(c, name, strings.Join(c.choices, ", "))
	completeFlag(cmd, name, c.choices...)
	return c
}

func dataFormatFlag(cmd *cobra.Command) *choice { return formatFlag(cmd, "table", "json") }

// flagError adds a suggestion to an unknown flag.
func flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	if words := cmd.Flags().Args(); cmd.HasSubCommands() && len(words) > 0 {
		return subcommand(cmd, words) // the flag may be fine for the command that was meant
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	return fmt.Errorf("%w%s", err, config.Suggest("--"+unknown.GetSpecifiedName(), names))
}

// arguments accepts from least to most arguments, or any number from least if most is negative.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing: %s %s", cmd.Parent().CommandPath(), cmd.Use)
		case most >= 0 && len(args) > most:
			return fmt.Errorf("unexpected argument %q", args[most])
		}
		return nil
	}
}

func completeFlag(cmd *cobra.Command, name string, choices ...string) {
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

func completeFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

// completeList completes the last item of a flag's comma-separated list.
func completeList(cmd *cobra.Command, name string, choices ...string) {
	_ = cmd.RegisterFlagCompletionFunc(name, func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		before := typed[:strings.LastIndex(typed, ",")+1]
		var lists []string
		for _, choice := range choices {
			if !slices.Contains(strings.Split(before, ","), choice) {
				lists = append(lists, before+choice)
			}
		}
		return lists, cobra.ShellCompDirectiveNoFileComp
	})
}

// targets names every backend and mode.
func (a *app) targets() []string {
	var names []string
	for _, target := range spec.Targets(a.drivers) {
		names = append(names, target.String())
	}
	return names
}
