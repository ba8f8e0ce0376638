package config

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
)

func put(tree table, key string, value any) {
	if section, name, nested := strings.Cut(key, "."); nested {
		if tree[section] == nil {
			tree[section] = table{}
		}
		tree, key = tree[section].(table), name
	}
	tree[key] = value
}

// plain returns f's value as a file would hold it, or nil for an option that has none.
func (f field) plain() any {
	if f.option == nil {
		return plain(f.value)
	}
	switch key := f.option.Key; {
	case f.option.Kind == backend.List:
		return plain(reflect.ValueOf(f.section.List(key)))
	case f.section[key] == "" && f.option.Kind > backend.List:
		return nil
	case f.option.Kind == backend.Int:
		return f.section.Int(key)
	case f.option.Kind == backend.Bool:
		return f.section.Bool(key)
	}
	return f.section[f.option.Key]
}

func plain(v reflect.Value) any {
	switch v.Kind() {
	case reflect.Struct:
		t := table{}
		for _, f := range fieldsOf(v, "") {
			if !f.value.IsZero() || f.key == "id" {
				t[f.key] = plain(f.value)
			}
		}
		return t
	case reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = plain(v.Index(i))
		}
		return items
	case reflect.Map:
		t := table{}
		for key, value := range v.Seq2() {
			t[key.String()] = plain(value)
		}
		return t
	}
	switch value := v.Interface().(type) {
	case time.Duration, Share, Rate:
		return fmt.Sprint(value)
	}
	return v.Interface()
}
