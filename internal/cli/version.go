package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/version"
)

// buildInfo is what `kctl version` says of this binary.
type buildInfo struct {
	Version        string   `json:"version"`
	Go             string   `json:"go"`
	Platform       string   `json:"platform"`
	Targets        []string `json:"targets"`
	MetadataFormat int      `json:"metadata_format"`
	ResultsFormat  int      `json:"results_format"`
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  kctl version --format json",
		Args:    arguments(0, 0),
	}
	format := formatFlag(cmd, "text", "json")

	cmd.RunE = func(*cobra.Command, []string) error {
		info := buildInfo{
			Version:        version.String(),
			Go:             runtime.Version(),
			Platform:       runtime.GOOS + "/" + runtime.GOARCH,
			Targets:        a.targets(),
			MetadataFormat: metadata.Format,
			ResultsFormat:  bench.Format,
		}
		if format.json() {
			return writeJSON(a.stdout, info)
		}
		_, err := fmt.Fprintf(a.stdout, "kctl %s (%s, %s)\n", info.Version, info.Go, info.Platform)
		return err
	}
	return cmd
}
