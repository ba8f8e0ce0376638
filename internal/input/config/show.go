package config

import (
	"fmt"
	"strings"
	"sync"

	"github.com/kctl/kctl/internal/spec"
)

// A Setting is one key with the value in force.
type Setting struct {
	Key    string
	Value  any    // as JSON can hold it
	Source string // the file, variable or flag; empty for a default
}

// Text returns the value as a flag or a variable would give it.
func (s Setting) Text() string {
	text := fmt.Sprint(s.Value)
	if _, isList := s.Value.([]any); isList {
		return strings.ReplaceAll(strings.Trim(text, "[]"), " ", ",")
	}
	return text
}

// Settings lists every key that users can set, with secrets hidden.
func (c *Config) Settings() []Setting {
	var settings []Setting
	for _, f := range c.fields() {
		s := Setting{Key: f.key, Value: f.plain(), Source: c.origin.of(f.key).name}
		if f.mark == markSecret && s.Value != "" {
			s.Value = "(hidden)"
		}
		if strings.HasPrefix(f.key, "network.") && f.mark != markMain && c.Network.Preset == spec.Loopback {
			s.Value = nil // it is left to whichever preset is chosen
		}
		if f.mark == markOptional && !c.IsSet(f.key) {
			s.Value = nil // so that it can be read back
		}
		settings = append(settings, s)
	}
	return settings
}

// Shown returns Settings in the shape of a file.
func (c *Config) Shown() map[string]any {
	tree := table{}
	for _, s := range c.Settings() {
		put(tree, s.Key, s.Value)
	}
	return tree
}

// DefaultText returns a key's default as a flag would give it.
func DefaultText(key string) string { return defaultTexts()[key] }

// defaultTexts is kept, since each flag's help needs it at the start of every process.
var defaultTexts = sync.OnceValue(func() map[string]string {
	texts := map[string]string{}
	for _, s := range new(Default()).Settings() {
		texts[s.Key] = s.Text()
	}
	return texts
})
