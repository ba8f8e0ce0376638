package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

func (a *app) configCommand() *cobra.Command {
	return group("config", "Inspect settings", "  kctl config show -c configs/raft.yaml", a.configShow())
}

func (a *app) configShow() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show",
		Short: "Check the settings, and print them with where each came from",
		Long: `Print every key as YAML, with the value that the defaults, the file and KCTL_* variables give it.
Secrets are hidden. What 'kctl cluster up' would refuse is refused here too, except that no topology
is read from - or kafka://, and bad TLS files are only a warning if a node advertises an address,
since that node may be on another machine.`,
		Example: `  kctl config show -c configs/etcd.yaml
  KCTL_BROKERS=9 kctl config show --format json`,
		Args: arguments(0, 0),
	}
	fileFlag(cmd, configFileUsage)
	dirFlag(cmd)
	format := formatFlag(cmd, "yaml", "json")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := a.load(cmd)
		if err != nil {
			return err
		}
		if err := a.checkWithoutStarting(cmd.Context(), cfg); err != nil {
			return err
		}
		if format.json() {
			return writeJSON(a.stdout, cfg.Shown())
		}
		_, err = fmt.Fprint(a.stdout, asYAML(cfg.Settings()))
		return err
	}
	return cmd
}

// checkWithoutStarting refuses what starting a cluster or a bench would, as far as this machine can tell.
func (a *app) checkWithoutStarting(ctx context.Context, cfg *config.Config) error {
	// A node that advertises an address may run on another machine, and the TLS files need to be only there.
	onThisMachine := *cfg
	_, tlsErr := cfg.TLS.Config()
	if tlsErr != nil && slices.ContainsFunc(cfg.Nodes, advertisesAnAddress) {
		a.warn(cfg.Blame(tlsErr).Error() + "; each node's machine needs these files")
		onThisMachine.TLS = spec.TLS{}
	}
	if err := onThisMachine.CheckStore(); err != nil {
		return err
	}
	if _, err := targets.Choose(cfg); err != nil {
		return err
	}

	// Showing settings neither waits for input nor connects to anything.
	if cfg.Topology == "-" || cfg.LiveTopology() {
		return nil
	}
	_, err := a.listing(ctx, cfg)
	return err
}

func advertisesAnAddress(n spec.Node) bool {
	return n.Advertise != ""
}

// asYAML returns the settings as a config file, with the top-level keys before the sections.
func asYAML(settings []config.Setting) string {
	var topLevel, sections strings.Builder
	currentSection := ""
	for _, s := range settings {
		section, name, nested := strings.Cut(s.Key, ".")
		if !nested {
			topLevel.WriteString(yamlLine(s.Key, s))
			continue
		}
		if section != currentSection {
			currentSection = section
			fmt.Fprintf(&sections, "\n%s:\n", section)
		}
		sections.WriteString(yamlLine("  "+name, s))
	}
	return topLevel.String() + sections.String()
}

// yamlLine writes a setting's value as JSON, which YAML reads too, and its source as a comment.
func yamlLine(name string, s config.Setting) string {
	value, _ := json.Marshal(s.Value)
	line := fmt.Sprintf("%s: %s", name, value)
	if s.Source == "" {
		return line + "\n"
	}
	return fmt.Sprintf("%-40s # from %s\n", line, s.Source)
}
