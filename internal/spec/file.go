package spec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-viper/mapstructure/v2"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/datadir"
)

// The versions of the saved file.
const (
	// formatWholeConfig is a user's whole config, with durations as text and a typed section for each backend.
	formatWholeConfig = 1
	// formatWithoutHosts is still written for every cluster that it can describe, so that older releases can open those.
	formatWithoutHosts = 2
	formatWithHosts    = 3

	newestFormat = formatWithHosts
)

// A savedCluster is the file's JSON object: the format, and then the cluster's own fields.
type savedCluster struct {
	Format int `json:"saved_format"`
	*Cluster
}

// Save writes the description into its directory, atomically and for the owner's eyes only.
func (c *Cluster) Save() error {
	saved := savedCluster{Format: formatWithoutHosts, Cluster: c}
	if len(c.Local.Hosts) > 0 {
		saved.Format = formatWithHosts
	}
	text, err := json.MarshalIndent(saved, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(datadir.Dir(c.Dir).Config(), append(text, '\n'), 0o600)
}

// IsSaved says whether a file is a local cluster's description, and not a user's config.
func IsSaved(path string) bool {
	dir := filepath.Dir(path)
	if filepath.Clean(path) != datadir.Dir(dir).Config() {
		return false
	}
	_, err := datadir.ReadMarker(dir)
	return err == nil
}

// Read returns the description that a directory holds, in any released format, with the secrets of the environment.
func Read(dir string, drivers []backend.Driver) (*Cluster, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	path := datadir.Dir(dir).Config()
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}

	c := &Cluster{Dir: absolute, Saved: true}
	err = c.decode(text)
	if errors.Is(err, datadir.ErrNewer) {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); restore it, or delete the cluster with `kctl cluster down --purge`",
			path, err)
	}

	target, found := findTarget(drivers, c.Backend)
	if !found {
		return nil, fmt.Errorf("%s names the backend %q, which this kctl does not have", path, c.Backend)
	}
	c.Target = target
	c.fillOptions()

	// The error can be ignored, since nothing is started from a directory whose marker cannot be read.
	marker, _ := datadir.ReadMarker(dir)
	c.Established = marker.Seeded
	if c.Local.Secured() {
		// Each host has its own copy of the files, in its own directory.
		c.TLS = RunTLS(datadir.Dir(c.Dir))
	}
	return c, nil
}

func findTarget(drivers []backend.Driver, name string) (Target, bool) {
	for _, t := range Targets(drivers) {
		if t.String() == name {
			return t, true
		}
	}
	return Target{}, false
}

// fillOptions gives the backend's options that were not saved their defaults, and looks up the secrets.
func (c *Cluster) fillOptions() {
	about := c.Target.Driver.Describe()
	c.Secrets = backend.Options{}
	for _, option := range about.Options {
		if _, saved := c.Options[option.Key]; !saved {
			c.Options[option.Key] = option.Default
		}
		if option.Kind == backend.Secret {
			exported := os.Getenv(Variable(about.Name + "." + option.Key))
			c.Secrets[option.Key] = cmp.Or(exported, c.Options[option.Key])
		}
	}
}

func (c *Cluster) decode(text []byte) error {
	var head struct {
		Format  int    `json:"saved_format"`
		Backend string `json:"backend"`
	}
	err := json.Unmarshal(text, &head)
	// The format comes before the error, because a newer one may give known fields other types.
	if head.Format > newestFormat {
		return datadir.Newer(head.Format, newestFormat)
	}
	if err != nil {
		return err
	}
	if head.Format == formatWholeConfig {
		name, _, _ := strings.Cut(head.Backend, ":")
		return c.decodeWholeConfig(text, name)
	}

	if err := json.Unmarshal(text, c); err != nil {
		return err
	}
	if len(c.Nodes) == 0 || c.Options == nil {
		return errors.New("it lacks its nodes or its options")
	}
	return nil
}

func (c *Cluster) decodeWholeConfig(text []byte, backendName string) error {
	var tree map[string]any
	parser := json.NewDecoder(bytes.NewReader(text))
	parser.UseNumber()
	if err := parser.Decode(&tree); err != nil {
		return err
	}

	c.Options = backend.Options{}
	section, _ := tree[backendName].(map[string]any)
	for key, value := range section {
		c.Options[key] = optionText(value)
	}

	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
		Result:     c,
		TagName:    "json",
		Squash:     true,
		DecodeHook: mapstructure.StringToTimeDurationHookFunc(),
	})
	if err != nil {
		return err
	}
	return decoder.Decode(tree)
}

// optionText writes a JSON value as a backend's option: a list has commas between its items.
func optionText(value any) string {
	items, isList := value.([]any)
	if !isList {
		return fmt.Sprint(value)
	}
	var words []string
	for _, item := range items {
		words = append(words, fmt.Sprint(item))
	}
	return strings.Join(words, ",")
}
