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
	Value  any    // a value that JSON can hold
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

// Changed says whether the user has given the key another value than its default.
func (s Setting) Changed() bool { return s.Source != "" && s.Text() != DefaultText(s.Key) }

// Settings lists every key that users can set, with secrets hidden.
func (c *Config) Settings() []Setting {
	var settings []Setting
	for _, f := range c.fields() {
		settings = append(settings, Setting{Key: f.key, Value: c.shownValue(f), Source: c.origin.of(f.key).name})
	}
	return settings
}

// shownValue returns a key's value for `config show`, whose output must be a config file that can be read back.
func (c *Config) shownValue(f field) any {
	value := f.plain()
	isPartOfPreset := strings.HasPrefix(f.key, "network.") && f.mark != markMain
	switch {
	case f.mark == markSecret && value != "":
		return "(hidden)"
	case isPartOfPreset && c.Network.Preset == spec.Loopback:
		// The key has no value until another preset is chosen.
		return nil
	case f.mark == markOptional && !c.IsSet(f.key):
		// The zero value would be refused when it is read back.
		return nil
	default:
		return value
	}
}

// Shown returns Settings in the shape of a file.
func (c *Config) Shown() map[string]any {
	file := table{}
	for _, s := range c.Settings() {
		put(file, s.Key, s.Value)
	}
	return file
}

// DefaultText returns a key's default as a flag would give it.
func DefaultText(key string) string {
	return defaultTexts()[key]
}

// defaultTexts is computed once, since the help of every flag needs it at the start of every process.
var defaultTexts = sync.OnceValue(func() map[string]string {
	texts := map[string]string{}
	for _, s := range new(Default()).Settings() {
		texts[s.Key] = s.Text()
	}
	return texts
})
