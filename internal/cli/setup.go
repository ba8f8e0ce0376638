package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/config"
)

func (a *app) setupCommand() *cobra.Command {
	cmd := group("setup", "Fetch ZooKeeper or Kafka into your cache", "  kctl setup zookeeper")
	cmd.Long = `Fetch pinned versions into your cache with Maven, without root.
Maven takes a proxy from ~/.m2/settings.xml, not from HTTPS_PROXY.`

	// There is one command for each name, which may fetch several versions.
	programsByName := map[string][]javaProgram{}
	for _, p := range javaPrograms(new(config.Config)) {
		programsByName[p.Name] = append(programsByName[p.Name], p)
	}
	for name, programs := range programsByName {
		cmd.AddCommand(a.fetchCommand(name, programs))
	}
	return cmd
}

// A javaProgram is one version of a program that kctl may need.
type javaProgram struct {
	jvm.Program
	label    string // its name in `kctl doctor`
	home     string // the installation that the config names, if any
	neededBy string // a part of kctl, such as "the zk backend"
}

func javaPrograms(cfg *config.Config) []javaProgram {
	programs := []javaProgram{{
		Program:  jvm.ZooKeeper(),
		label:    "zookeeper",
		home:     cfg.Sections["zk"]["home"],
		neededBy: "the zk backend",
	}}
	for _, reference := range targets.References() {
		program, home := reference.Program(cfg)
		programs = append(programs, javaProgram{
			Program:  program,
			label:    reference.String(),
			home:     home,
			neededBy: "`kctl bench --backends " + reference.String() + "`",
		})
	}
	return programs
}

func (a *app) fetchCommand(name string, programs []javaProgram) *cobra.Command {
	var versions []string
	for _, p := range programs {
		versions = append(versions, p.Version+" for "+p.neededBy)
	}
	return &cobra.Command{
		Use:     name,
		Short:   "Fetch with Maven version " + strings.Join(versions, ", and "),
		Example: "  kctl setup " + name,
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, p := range programs {
				if err := a.fetch(cmd.Context(), p); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// fetch puts a program into the cache, and checks that this machine has a Java that can run it.
func (a *app) fetch(ctx context.Context, p javaProgram) error {
	a.progress.step("fetching " + p.Name)
	install, err := p.Fetch(ctx, a.stderr)
	if err != nil {
		return err
	}
	if _, _, err := p.Java(ctx); err != nil {
		return fmt.Errorf("%s is fetched, but cannot run: %w", p.Name, err)
	}
	_, err = fmt.Fprintf(a.stdout, "%s %s is ready: %s\n", p.Name, install.Version, install.Classpath)
	return err
}
