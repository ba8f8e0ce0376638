package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/input/config"
)

func (a *app) setupCommand() *cobra.Command {
	cmd := group("setup", "Fetch ZooKeeper or Kafka into your cache", "  kctl setup kafka")
	cmd.Long = `Fetch pinned versions into your cache with Maven, without root.
Maven takes a proxy from ~/.m2/settings.xml, not from HTTPS_PROXY.`

	// There is one command for each name, which may fetch several versions.
	programsByName := map[string][]targets.JavaProgram{}
	for _, p := range targets.JavaPrograms(&config.Config{Drivers: a.drivers}) {
		programsByName[p.Program.Name] = append(programsByName[p.Program.Name], p)
	}
	for name, programs := range programsByName {
		cmd.AddCommand(a.fetchCommand(name, programs))
	}
	return cmd
}

func (a *app) fetchCommand(name string, programs []targets.JavaProgram) *cobra.Command {
	var versions []string
	for _, p := range programs {
		versions = append(versions, p.Program.Version+" for "+p.NeededBy)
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
func (a *app) fetch(ctx context.Context, p targets.JavaProgram) error {
	a.progress.step("fetching " + p.Program.Name)
	install, err := p.Program.Fetch(ctx, a.stderr)
	if err != nil {
		return err
	}
	if _, _, err := p.Program.Java(ctx); err != nil {
		return fmt.Errorf("%s is fetched, but cannot run: %w", p.Program.Name, err)
	}
	_, err = fmt.Fprintf(a.stdout, "%s %s is ready: %s\n", p.Program.Name, install.Version, install.Classpath)
	return err
}
