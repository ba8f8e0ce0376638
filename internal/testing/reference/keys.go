package reference

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/cli"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/testing/generated"
)

// The sections of keys that are not named after a section of the config file.
const (
	topLevelSection = "top-level"
	backendsSection = "backends"
)

// A row describes one key, or several keys of different backends that are alike in all but their names.
type row struct {
	section     string
	names       []string // of the keys, and then of the flags that set them
	valueType   string
	byDefault   string
	description string
}

// Keys returns the sections of docs/config.md: a table's rows for each section of the config file.
// It reads the keys' descriptions from the source of the module in moduleDir, and their flags from the commands.
func Keys(keys []config.Key, root *cobra.Command, moduleDir string) (generated.Sections, error) {
	comments := newCommentReader(moduleDir)
	var rows []row
	for _, key := range keys {
		description, err := comments.describe(key)
		if err != nil {
			return generated.Sections{}, fmt.Errorf("key %s: %w", key.Name, err)
		}
		rows = addRow(rows, row{
			section:     sectionOf(key),
			names:       append([]string{key.Name}, flagsThatSet(key.Name, root)...),
			valueType:   key.Type,
			byDefault:   shorten(key.Default),
			description: description,
		})
	}

	sections := generated.Sections{
		Heading: "| Key, flag | Type, default | Meaning |\n|---|---|---|\n",
		Text:    map[string]string{},
	}
	for _, r := range rows {
		sections.Text[r.section] += r.markdown()
	}
	return sections, nil
}

func sectionOf(key config.Key) string {
	if key.Declaration.Struct == nil {
		return backendsSection
	}
	section, _, nested := strings.Cut(key.Name, ".")
	if !nested {
		return topLevelSection
	}
	return strings.TrimSuffix(section, "[]")
}

// flagsThatSet returns the flags of cmd, and of the commands below it, that set a key.
func flagsThatSet(key string, cmd *cobra.Command) []string {
	var names []string
	for _, flag := range flagsOf(cmd) {
		if cli.KeyOf(flag) == key {
			names = append(names, "--"+flag.Name)
		}
	}
	for _, child := range visibleChildren(cmd) {
		names = append(names, flagsThatSet(key, child)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// addRow appends a row, or adds its key to the row that says the same of another backend.
func addRow(rows []row, added row) []row {
	for i, r := range rows {
		bothOfBackends := r.section == backendsSection && added.section == backendsSection
		sameValue := r.valueType == added.valueType && r.byDefault == added.byDefault
		if bothOfBackends && sameValue && r.description == added.description {
			rows[i].names = append(rows[i].names, added.names...)
			return rows
		}
	}
	return append(rows, added)
}

func (r row) markdown() string {
	names := code(strings.Join(r.names, "`, `"))
	value := r.valueType
	if r.byDefault != "" {
		value += ", " + code(r.byDefault)
	}
	description := strings.ReplaceAll(r.description, "|", `\|`)
	return fmt.Sprintf("| %s | %s | %s |\n", names, value, description)
}
