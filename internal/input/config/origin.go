package config

import (
	"os"
	"strings"
)

// A layer is one place that settings come from.
type layer struct {
	kind layerKind
	name string // the name of the file, variable or flag
}

type layerKind int

// Each kind of layer overrides the kinds before it.
const (
	fromDefault layerKind = iota
	fromFile
	fromEnv
	fromFlag
)

// An origin remembers where settings came from.
type origin struct {
	file string           // the config file, if there is one
	keys map[string]layer // the layer of each key that was given
}

// of returns the layer that set key, or that set the list or map which key is part of.
func (o origin) of(key string) layer {
	for {
		if l, ok := o.keys[key]; ok {
			return l
		}
		parentEnd := strings.LastIndexAny(key, ".[")
		if parentEnd < 0 {
			return layer{kind: fromDefault}
		}
		key = key[:parentEnd]
	}
}

// gaveExactly says whether the user gave this very key, and not only the list or map around it.
func (o origin) gaveExactly(key string) bool {
	return o.keys[key].kind != fromDefault
}

// IsSet says whether the file, a variable or a flag gave key a value.
func (c *Config) IsSet(key string) bool {
	return c.origin.of(key).kind != fromDefault
}

// GivenOutsideFile returns what in's flags and the variables gave, as text by key, but no secret.
// Given as flags beside the same file, they make the same config in any working directory.
func (c *Config) GivenOutsideFile(in Input) map[string]string {
	given := map[string]string{}
	for _, f := range c.fields() {
		from := c.origin.of(f.key)
		resolved, isText := f.plain().(string)
		switch {
		case from.kind < fromEnv || f.mark == markSecret:
		case isText:
			given[f.key] = resolved
		case from.kind == fromFlag:
			given[f.key] = in.Flags[f.key].Value
		default:
			given[f.key] = os.Getenv(from.name)
		}
	}
	return given
}
