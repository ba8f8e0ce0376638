package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// A choice is a flag with one of a few values.
type choice struct {
	value   string
	choices []string
}

// choiceFlag adds a flag that takes one of these values. The first is the default.
func choiceFlag[T ~string](cmd *cobra.Command, name string, values ...T) *choice {
	c := &choice{value: string(values[0])}
	for _, value := range values {
		c.choices = append(c.choices, string(value))
	}
	cmd.Flags().Var(c, name, strings.Join(c.choices, ", "))
	completeFlag(cmd, name, c.choices...)
	return c
}

// formatFlag adds --format. The first format is the default.
func formatFlag[F ~string](cmd *cobra.Command, formats ...F) *choice {
	return choiceFlag(cmd, "format", formats...)
}

// dataFormatFlag adds the --format that most commands have.
func dataFormatFlag(cmd *cobra.Command) *choice {
	return formatFlag(cmd, "table", "json")
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "NAME" }

func (c *choice) Set(text string) error {
	value := strings.ToLower(text)
	if !slices.Contains(c.choices, value) {
		return errors.New("choose from " + strings.Join(c.choices, ", "))
	}
	c.value = value
	return nil
}

func (c *choice) json() bool {
	return c.value == "json"
}
