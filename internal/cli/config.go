package cli

import (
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
	show := &cobra.Command{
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
	fileFlag(show, configFileUsage)
	dirFlag(show)
	format := formatFlag(show, "yaml", "json")
	show.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := a.load(cmd)
		if err != nil {
			return err
		}
		here := *cfg
		elsewhere := slices.ContainsFunc(cfg.Nodes, func(n spec.Node) bool { return n.Advertise != "" })
		if _, err := cfg.TLS.Config(); err != nil && elsewhere {
			a.warn(cfg.Blame(err).Error() + "; each node's machine needs these files")
			here.TLS = spec.TLS{}
		}
		if err := here.CheckStore(); err != nil {
			return err
		}
		if _, err := targets.Choose(cfg); err != nil {
			return err
		}
		// Showing settings neither waits for input nor connects to anything.
		if cfg.Topology != "-" && !cfg.LiveTopology() {
			if _, err := a.listing(cmd.Context(), cfg); err != nil {
				return err
			}
		}
		if format.json() {
			return writeJSON(a.stdout, cfg.Shown())
		}
		_, err = fmt.Fprint(a.stdout, asYAML(cfg.Settings()))
		return err
	}
	return group("config", "Inspect settings", "  kctl config show -c configs/raft.yaml", show)
}

// asYAML writes each value as JSON, which YAML reads too, and its source as a comment.
func asYAML(settings []config.Setting) string {
	var top, sections strings.Builder
	current := ""
	for _, s := range settings {
		w, name := &top, s.Key
		if section, rest, nested := strings.Cut(s.Key, "."); nested {
			if w, name = &sections, "  "+rest; section != current {
				current = section
				fmt.Fprintf(w, "\n%s:\n", section)
			}
		}
		value, _ := json.Marshal(s.Value)
		if line := fmt.Sprintf("%s: %s", name, value); s.Source == "" {
			fmt.Fprintln(w, line)
		} else {
			fmt.Fprintf(w, "%-40s # from %s\n", line, s.Source)
		}
	}
	return top.String() + sections.String()
}
