package config

import (
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
)

// A field is one key of the schema, with the place that holds its value.
type field struct {
	key  string // the full key, such as "bench.trials"
	mark string // the word after the comma in the tag, if there is one

	// value holds one of kctl's own keys, and declaration says where that is in the source.
	value       reflect.Value
	declaration Declaration

	// A key of a driver has these two instead. Its value is held as text in the driver's section.
	option  *backend.Option
	section backend.Options
}

// The marks that may follow a key in a field's tag.
const (
	// markMain is for a key that may be given in place of its struct: `network: zones` sets network.preset.
	markMain = "main"
	// markSecret is for a value that is never shown.
	markSecret = "secret"
	// markPath is for a path that is relative to the file which gives it.
	markPath = "path"
	// markWorkPath is for a path that is relative to the working directory.
	markWorkPath = "workpath"
	// markOptional is for a key that has no default, and whose zero value would be refused.
	markOptional = "optional"
)

// standsFor returns the name of f's section if f is that section's main key, and otherwise f's own key.
func (f field) standsFor() string {
	if f.mark != markMain {
		return f.key
	}
	section, _, _ := strings.Cut(f.key, ".")
	return section
}

// asGoValue returns a driver's key as if it were one of kctl's own, with a new value of the Go type for its kind.
func (f field) asGoValue() field {
	typed := field{key: f.key, mark: f.mark}
	goType := reflect.TypeFor[string]()
	switch f.option.Kind {
	case backend.Path:
		typed.mark = markPath
	case backend.List:
		goType = reflect.TypeFor[[]string]()
	case backend.Int:
		goType = reflect.TypeFor[int]()
	case backend.Bool:
		goType = reflect.TypeFor[bool]()
	case backend.Duration:
		goType = reflect.TypeFor[time.Duration]()
	}
	typed.value = reflect.New(goType).Elem()
	return typed
}

// mainKey returns the main key of a list's items, or "" if they have none. A single value
// can stand for an item that has one, as in `hosts: [a, b]`.
func mainKey(item reflect.Type) string {
	if item.Kind() != reflect.Struct {
		return ""
	}
	first := fieldsOf(reflect.New(item).Elem(), "")[0]
	if first.mark != markMain {
		return ""
	}
	return first.key
}

// fieldsOf lists the keys of a struct, going down into the structs within it.
func fieldsOf(v reflect.Value, prefix string) []field {
	var fields []field
	for i := range v.NumField() {
		declared := v.Type().Field(i)
		if declared.Anonymous {
			fields = append(fields, fieldsOf(v.Field(i), prefix)...)
			continue
		}
		name, mark, _ := strings.Cut(declared.Tag.Get("key"), ",")
		if name == "" || name == "-" {
			continue
		}
		if declared.Type.Kind() == reflect.Struct {
			fields = append(fields, fieldsOf(v.Field(i), join(prefix, name))...)
			continue
		}
		fields = append(fields, field{
			key:         join(prefix, name),
			mark:        mark,
			value:       v.Field(i),
			declaration: Declaration{Struct: v.Type(), Field: declared.Name},
		})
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

func keysOf(fields []field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return keys
}

// join returns the full key of a name within a section. The top level is the section "".
func join(section, name string) string {
	if section == "" {
		return name
	}
	return section + "." + name
}

// element returns the key of one item of a list, such as "nodes[2]".
func element(list string, index int) string {
	return list + "[" + strconv.Itoa(index) + "]"
}
