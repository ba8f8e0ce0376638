package config

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"

	"github.com/spf13/viper"

	"github.com/kctl/kctl/internal/spec"
)

// layers holds the flags, the variables and the file of one load. Viper chooses among them.
// It is given no defaults, so a key that it has no value for is one that the user has not set.
type layers struct {
	viper *viper.Viper
	in    Input
}

// newLayers binds the flags, and the variables of some fields. Once the file is read, it must pass checkFile.
func newLayers(in Input, fields []field, checkFile func(table) error) (*layers, error) {
	parser := fileParser{fields: fields, check: checkFile}
	v := viper.NewWithOptions(viper.WithDecoderRegistry(parser))
	for _, f := range fields {
		// With AutomaticEnv in place of this, KCTL_NETWORK would hide every key of the file's network section.
		keyAndVariables := append([]string{f.key}, f.variables()...)
		if err := v.BindEnv(keyAndVariables...); err != nil {
			return nil, err
		}
	}
	for key, flag := range in.Flags {
		if err := v.BindFlagValue(key, textFlag{flag: flag}); err != nil {
			return nil, err
		}
	}
	return &layers{viper: v, in: in}, nil
}

// variables returns the names of the variables that set f. The first one that is not empty counts.
func (f field) variables() []string {
	if f.mark == markMain {
		return []string{spec.Variable(f.key), spec.Variable(f.standsFor())}
	}
	return []string{spec.Variable(f.key)}
}

// readFile adds the file, if there is one.
func (l *layers) readFile() error {
	path := l.in.File
	if path == "" {
		return nil
	}
	// Viper's own ReadInConfig would read a file of any size, and only in UTF-8.
	text, err := readText(path)
	if err != nil {
		return &Error{Source: path, Problem: err.Error()}
	}

	l.viper.SetConfigType(formatOf(path, text))
	err = l.viper.ReadConfig(bytes.NewReader(text))
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	if syntax, ok := errors.AsType[viper.ConfigParseError](err); ok {
		return &Error{Source: path, Problem: syntax.Unwrap().Error()}
	}
	return err
}

// decode stores the value that viper has for each field, and returns where each came from.
// It asks key by key, since AllSettings is very slow on deep nesting, and splits the names in a map at their dots.
func (l *layers) decode(fields []field) (origin, error) {
	sources := origin{file: l.in.File, keys: map[string]layer{}}
	for _, f := range fields {
		d := decoder{from: l.sourceOf(f), given: sources.keys}
		if d.from.kind == fromFile {
			d.baseDir = filepath.Dir(l.in.File)
		}
		if err := d.decodeField(f, l.viper.Get(f.key)); err != nil {
			return origin{}, err
		}
	}
	return sources, nil
}

// sourceOf names the layer that viper takes f from, which viper itself does not tell.
func (l *layers) sourceOf(f field) layer {
	if flag, given := l.in.Flags[f.key]; given {
		return layer{kind: fromFlag, name: cmp.Or(flag.Name, f.key)}
	}
	for _, name := range f.variables() {
		if os.Getenv(name) != "" {
			return layer{kind: fromEnv, name: name}
		}
	}
	if l.viper.InConfig(f.key) {
		return layer{kind: fromFile, name: l.in.File}
	}
	return layer{kind: fromDefault}
}

// A textFlag is a [viper.FlagValue] that is always a string. Viper would turn a bool's "yes" into false.
type textFlag struct{ flag Flag }

func (t textFlag) HasChanged() bool    { return true }
func (t textFlag) Name() string        { return t.flag.Name }
func (t textFlag) ValueString() string { return t.flag.Value }
func (t textFlag) ValueType() string   { return "string" }

// A fileParser stands in for viper's decoders, which have no limits and lose lines and repeated keys.
type fileParser struct {
	fields []field
	check  func(table) error
	format string
}

// Decoder implements [viper.DecoderRegistry].
func (p fileParser) Decoder(format string) (viper.Decoder, error) {
	p.format = format
	return p, nil
}

// Decode implements [viper.Decoder].
func (p fileParser) Decode(text []byte, into table) error {
	_, file, err := parseFile(p.format, text, "backend: raft")
	if err != nil {
		return err
	}
	if err := p.check(file); err != nil {
		return err
	}
	maps.Copy(into, file)

	// Viper finds a value only under its full key, so `network: zones` becomes `network: {preset: zones}`.
	for _, f := range p.fields {
		value, isText := into[f.standsFor()].(string)
		if isText && f.mark == markMain {
			delete(into, f.standsFor())
			put(into, f.key, value)
		}
	}
	return nil
}
