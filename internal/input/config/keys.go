package config

import (
	"reflect"
	"time"

	"github.com/kctl/kctl/backend"
)

// A Key is one key of the schema, as the reference in docs/config.md lists it.
type Key struct {
	// Name is the full key, such as "bench.trials". A key of a list's items is written "nodes[].id".
	Name string
	// Type is one of the kinds of value that docs/config.md defines, such as "duration".
	Type string
	// Default is written as a flag would give it. It is empty if the key has none.
	Default string

	// Help describes a driver's key. Any other key is described by the comment on its Declaration.
	Help        string
	Declaration Declaration
}

// A Declaration is the field of a struct that holds a key.
type Declaration struct {
	Struct reflect.Type
	Field  string
}

// Keys lists the whole schema, with the sections of these drivers. It reads no file and no variable.
func Keys(drivers []backend.Driver) ([]Key, error) {
	defaults, err := defaultsFor(drivers)
	if err != nil {
		return nil, err
	}
	return describeFields(defaults.fields()), nil
}

func describeFields(fields []field) []Key {
	var keys []Key
	for _, f := range fields {
		if f.option != nil {
			keys = append(keys, describeOption(f))
			continue
		}

		key := Key{Name: f.key, Type: typeName(f.value.Type(), f.mark), Declaration: f.declaration}
		if !f.value.IsZero() || f.value.Kind() == reflect.Bool {
			key.Default = Setting{Value: f.plain()}.Text()
		}
		keys = append(keys, key)

		if f.value.Kind() == reflect.Slice && f.value.Type().Elem().Kind() == reflect.Struct {
			item := reflect.New(f.value.Type().Elem()).Elem()
			keys = append(keys, describeFields(fieldsOf(item, f.key+"[]"))...)
		}
	}
	return keys
}

func describeOption(f field) Key {
	typed := f.asGoValue()
	return Key{
		Name:    f.key,
		Type:    typeName(typed.value.Type(), typed.mark),
		Default: f.option.Default,
		Help:    f.option.Help,
	}
}

// typeName returns what users call a value of a Go type.
func typeName(t reflect.Type, mark string) string {
	switch {
	case mark == markSecret:
		return "secret"
	case mark == markPath || mark == markWorkPath:
		return "path"
	case t == reflect.TypeFor[time.Duration]():
		return "duration"
	case t == reflect.TypeFor[Share]():
		return "percent"
	case t == reflect.TypeFor[Rate]():
		return "rate"
	}
	switch t.Kind() {
	case reflect.Slice:
		return "list"
	case reflect.Map:
		return "map"
	case reflect.Bool:
		return "bool"
	case reflect.String:
		return "text"
	default:
		return "number"
	}
}
