package cli

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/version"
)

func (a *app) setupCommand() *cobra.Command {
	cmd := group("setup", "Fetch ZooKeeper or Kafka into your cache", "  kctl setup zookeeper")
	cmd.Long = `Fetch pinned versions into your cache with Maven, without root.
Maven takes a proxy from ~/.m2/settings.xml, not from HTTPS_PROXY.`
	versions := map[string][]javaProgram{}
	for _, p := range javaPrograms(new(config.Config)) {
		versions[p.Name] = append(versions[p.Name], p)
	}
	for name, programs := range versions {
		cmd.AddCommand(a.fetchCommand(name, programs))
	}
	return cmd
}

// A javaProgram is one that kctl may need, with its home if the user names one.
type javaProgram struct {
	jvm.Program
	label, home, user string
}

func javaPrograms(cfg *config.Config) []javaProgram {
	programs := []javaProgram{{jvm.ZooKeeper(), "zookeeper", cfg.Sections["zk"]["home"], "the zk backend"}}
	for _, reference := range targets.References() {
		program, home := reference.Program(cfg)
		programs = append(programs, javaProgram{program, reference.String(), home, "`kctl bench --backends " + reference.String() + "`"})
	}
	return programs
}

func (a *app) fetchCommand(name string, programs []javaProgram) *cobra.Command {
	var versions []string
	for _, p := range programs {
		versions = append(versions, p.Version+" for "+p.user)
	}
	return &cobra.Command{
		Use:     name,
		Short:   "Fetch with Maven version " + strings.Join(versions, ", and "),
		Example: "  kctl setup " + name,
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, p := range programs {
				a.progress.step("fetching " + name)
				install, err := p.Fetch(cmd.Context(), a.stderr)
				if err != nil {
					return err
				}
				if _, _, err := p.Java(cmd.Context()); err != nil {
					return fmt.Errorf("%s is fetched, but cannot run: %w", name, err)
				}
				if _, err := fmt.Fprintf(a.stdout, "%s %s is ready: %s\n", name, install.Version, install.Classpath); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Example: "  kctl version --format json", Args: arguments(0, 0)}
	format := formatFlag(cmd, "text", "json")
	cmd.RunE = func(*cobra.Command, []string) error {
		about := struct {
			Version        string   `json:"version"`
			Go             string   `json:"go"`
			Platform       string   `json:"platform"`
			Targets        []string `json:"targets"`
			MetadataFormat int      `json:"metadata_format"`
			ResultsFormat  int      `json:"results_format"`
		}{version.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, a.targets(), metadata.Format, bench.Format}
		if format.json() {
			return writeJSON(a.stdout, about)
		}
		_, err := fmt.Fprintf(a.stdout, "kctl %s (%s, %s)\n", about.Version, about.Go, about.Platform)
		return err
	}
	return cmd
}
