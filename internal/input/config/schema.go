package config

import (
	"reflect"
	"strings"

	"github.com/kctl/kctl/backend"
)

// A field is one key of the schema, with the place that holds its value.
type field struct {
	key   string // dotted
	mark  string // the tag's second word
	value reflect.Value
	// A driver's option is held as text in its section, and has no value.
	option  *backend.Option
	section backend.Options
}

const (
	markMain     = "main"
	markSecret   = "secret"
	markPath     = "path"
	markWorkPath = "workpath"
	// markOptional is for a key that has no default, and whose zero value would be refused.
	markOptional = "optional"
)

// standsFor returns the section whose main key f is, or else its own key.
func (f field) standsFor() string {
	if section, _, _ := strings.Cut(f.key, "."); f.mark == markMain {
		return section
	}
	return f.key
}

// mainKey returns that of the struct in a list, if it has one, which a single value can then stand for.
func mainKey(t reflect.Type) string {
	if t.Kind() == reflect.Struct {
		if first := fieldsOf(reflect.New(t).Elem(), "")[0]; first.mark == markMain {
			return first.key
		}
	}
	return ""
}

// fieldsOf lists the keys of a struct, going down into the structs within it.
func fieldsOf(v reflect.Value, prefix string) []field {
	var fields []field
	for i := range v.NumField() {
		name, mark, _ := strings.Cut(v.Type().Field(i).Tag.Get("key"), ",")
		switch {
		case v.Type().Field(i).Anonymous:
			fields = append(fields, fieldsOf(v.Field(i), prefix)...)
		case name == "" || name == "-":
		case v.Field(i).Kind() == reflect.Struct:
			fields = append(fields, fieldsOf(v.Field(i), join(prefix, name))...)
		default:
			fields = append(fields, field{key: join(prefix, name), mark: mark, value: v.Field(i)})
		}
	}
	return fields
}

// fields lists every key, the drivers' included.
func (c *Config) fields() []field {
	fields := fieldsOf(reflect.ValueOf(c).Elem(), "")
	for _, driver := range c.Drivers {
		about := driver.Describe()
		for _, option := range about.Options {
			f := field{key: join(about.Name, option.Key), option: &option, section: c.Sections[about.Name]}
			if option.Kind == backend.Secret {
				f.mark = markSecret
			}
			fields = append(fields, f)
		}
	}
	return fields
}
