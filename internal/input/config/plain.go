package config

import (
	"fmt"
	"reflect"
	"time"

	"github.com/kctl/kctl/backend"
)

// plain returns f's value as a file would hold it.
func (f field) plain() any {
	if f.option != nil {
		return plainOption(*f.option, f.section)
	}
	return plainValue(f.value)
}

// plainOption returns the value of a driver's key, or nil for a number, bool or duration that has none.
func plainOption(option backend.Option, section backend.Options) any {
	switch option.Kind {
	case backend.String, backend.Secret, backend.Path:
		return section[option.Key]
	case backend.List:
		return plainValue(reflect.ValueOf(section.List(option.Key)))
	}

	if section[option.Key] == "" {
		return nil
	}
	switch option.Kind {
	case backend.Int:
		return section.Int(option.Key)
	case backend.Bool:
		return section.Bool(option.Key)
	default:
		return section[option.Key]
	}
}

func plainValue(v reflect.Value) any {
	switch v.Kind() {
	case reflect.Struct:
		return plainStruct(v)
	case reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = plainValue(v.Index(i))
		}
		return items
	case reflect.Map:
		pairs := table{}
		for name, value := range v.Seq2() {
			pairs[name.String()] = plainValue(value)
		}
		return pairs
	}

	switch value := v.Interface().(type) {
	case time.Duration, Timeout, Share, Rate:
		return fmt.Sprint(value)
	default:
		return value
	}
}

// plainStruct leaves out the keys that have no value, except for an id, since 0 is a valid one.
func plainStruct(v reflect.Value) table {
	keys := table{}
	for _, f := range fieldsOf(v, "") {
		if !f.value.IsZero() || f.key == "id" {
			keys[f.key] = plainValue(f.value)
		}
	}
	return keys
}
