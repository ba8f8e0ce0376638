package config

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
)

// Limits on a value, wherever it comes from.
const (
	maxItems  = 1000    // of a map, or a list of single values
	maxOption = 1 << 40 // of a driver's number, for which the driver may have a lower one
)

func maxBytes(key string) int {
	switch list, _, _ := strings.Cut(key, "["); list {
	case "topics": // an assignment may be long, and the controller's rules bound the rest
		return maxFileBytes
	case "nodes", "racks": // a broker cannot register with more
		return 1 << 10
	}
	return 16 << 10
}

// A decoder stores one layer's values in the schema.
type decoder struct {
	layer
	base string           // what relative paths start from
	set  map[string]layer // gains each key that is given
	// keysOnly passes over the values, and so only refuses unknown keys.
	keysOnly bool
}

// section stores the keys of tree, which lies at prefix, in the fields that they name.
func (d decoder) section(tree any, prefix string, fields []field) error {
	if tree == nil {
		return nil
	}
	t, ok := tree.(table)
	if i := slices.IndexFunc(fields, func(f field) bool { return f.standsFor() == prefix }); !ok && i >= 0 {
		return d.field(fields[i], tree)
	} else if !ok {
		return d.errorf(prefix, "expected keys with values below it: %s", strings.Join(namesBelow(prefix, fields), ", "))
	}
	for _, name := range slices.Sorted(maps.Keys(t)) {
		key := join(prefix, name)
		var err error
		switch i := slices.IndexFunc(fields, func(f field) bool { return f.key == key }); {
		case !slices.Contains(namesBelow(prefix, fields), name):
			err = unknownKey{key, d.unknown(prefix, name, fields)}
		case i >= 0:
			err = d.field(fields[i], t[name])
		default:
			err = d.section(t[name], key, fields)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// namesBelow returns the keys and sections that lie directly in prefix.
func namesBelow(prefix string, fields []field) []string {
	var names []string
	for _, f := range fields {
		if rest, ok := strings.CutPrefix(f.key, join(prefix, "")); ok {
			name, _, _ := strings.Cut(rest, ".")
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}

type unknownKey struct {
	key string
	error
}

func (u unknownKey) Unwrap() error { return u.error }

func (d decoder) unknown(prefix, name string, fields []field) error {
	// A slip such as {password:hunter2} makes the value part of the key.
	if end := strings.IndexAny(name, ":= "); end >= 0 {
		return d.errorf("", "key %q is not followed by a colon and a space", join(prefix, name[:end]))
	}
	advice := Suggest(name, namesBelow(prefix, fields))
	for _, f := range fields {
		if parent, leaf, nested := strings.Cut(f.key, "."); f.key == name && nested {
			advice = "; write " + leaf + " within the section " + parent
			break
		} else if leaf == name || parent == name {
			advice = Suggest(f.key, []string{f.key})
			if !nested {
				advice = "; it belongs at the top level"
			}
			break
		}
	}
	if advice == "" && prefix != "" {
		advice = Hint(name, namesBelow(prefix, fields))
	}
	return d.errorf("", "unknown key %q%s", join(prefix, name), advice)
}

func (d decoder) field(f field, tree any) error {
	if tree == nil || d.keysOnly {
		return nil
	}
	d.set[f.key] = d.layer
	if f.option != nil {
		return d.option(f, tree)
	}
	return d.value(f, tree)
}

var thousands = regexp.MustCompile(`\d,0\d\d`)

func (d decoder) value(f field, tree any) error {
	switch f.value.Kind() {
	case reflect.Struct:
		return d.section(tree, f.key, fieldsOf(f.value, f.key))
	case reflect.Slice:
		return d.list(f, tree)
	case reflect.Map:
		return d.pairs(f, tree)
	}
	text, ok := tree.(string)
	if !ok {
		return d.errorf(f.key, "expected a single value")
	}
	if limit := maxBytes(f.key); len(text) > limit {
		return d.errorf(f.key, "is longer than the limit of %d bytes", limit)
	}
	if err := d.scalar(f, text); err != nil {
		return d.errorf(f.key, "%v", err)
	}
	return nil
}

func (d decoder) list(f field, tree any) error {
	items, ok := tree.([]any)
	kind, main := f.value.Type().Elem().Kind(), mainKey(f.value.Type().Elem())
	if text, isText := tree.(string); isText && (kind != reflect.Struct || main != "") {
		if kind == reflect.Int && thousands.MatchString(text) {
			return d.errorf(f.key, "in %q the commas separate values; write 10000 or 10k", text)
		}
		for _, item := range splitList(text) {
			items = append(items, item)
		}
	} else if !ok {
		return d.errorf(f.key, "expected a list")
	}
	if len(items) > maxItems && kind != reflect.Struct {
		return d.errorf(f.key, "has %d values, more than the limit of %d", len(items), maxItems)
	}
	f.value.SetZero()
	for i, item := range items {
		if text, isText := item.(string); isText && main != "" {
			item = table{main: text}
		}
		v := reflect.New(f.value.Type().Elem()).Elem()
		if err := d.value(field{key: element(f.key, i), value: v}, item); err != nil {
			return err
		}
		f.value.Set(reflect.Append(f.value, v))
	}
	return nil
}

// pairs reads a map, which may also be written as "a=1,b=2".
func (d decoder) pairs(f field, tree any) error {
	t, ok := tree.(table)
	if text, isText := tree.(string); isText {
		t, ok = table{}, true
		for _, pair := range splitList(text) {
			name, value, found := strings.Cut(pair, "=")
			name = strings.ToLower(strings.TrimSpace(name))
			if t[name] != nil {
				return d.errorf(f.key, "%q is given twice", name)
			}
			t[name], ok = value, ok && found
		}
	}
	if !ok {
		return d.errorf(f.key, "expected names with values")
	}
	f.value.SetZero()
	return d.addPairs(f, "", t)
}

// addPairs joins nested names with dots, since TOML reads retention.ms = 1 as a table in a table.
func (d decoder) addPairs(f field, prefix string, t table) error {
	for _, name := range slices.Sorted(maps.Keys(t)) {
		full := join(prefix, name)
		if nested, _ := t[name].(table); len(nested) > 0 {
			if err := d.addPairs(f, full, nested); err != nil {
				return err
			}
			continue
		}
		if f.value.IsNil() {
			f.value.Set(reflect.MakeMap(f.value.Type()))
		}
		if f.value.Len() == maxItems {
			return d.errorf(f.key, "has more than the limit of %d names", maxItems)
		}
		if f.value.MapIndex(reflect.ValueOf(full)).IsValid() {
			return d.errorf("", "key %q is given twice", join(f.key, full))
		}
		v := reflect.New(f.value.Type().Elem()).Elem()
		if err := d.value(field{key: join(f.key, full), value: v}, t[name]); err != nil {
			return err
		}
		f.value.SetMapIndex(reflect.ValueOf(full), v)
	}
	return nil
}

func (d decoder) scalar(f field, text string) (err error) {
	switch to := f.value.Addr().Interface().(type) {
	case *time.Duration:
		*to, err = ParseDuration(text)
	case *bool:
		*to, err = parseBool(text)
	case *Share:
		*to, err = parseShare(text)
	case *Rate:
		*to, err = parseRate(text)
	case *string:
		switch f.mark {
		case markSecret:
			*to = text
		case markPath:
			if *to, err = resolve(d.base, strings.TrimSpace(text)); err == nil && strings.HasSuffix(f.key, "_file") {
				err = checkSmallFile(*to)
			}
		case markWorkPath:
			*to, err = resolve("", strings.TrimSpace(text))
		default:
			*to = strings.TrimSpace(text)
		}
	default:
		if f.value.Kind() == reflect.String { // one of a few words
			f.value.SetString(strings.ToLower(strings.TrimSpace(text)))
			break
		}
		var n int64
		if n, err = ParseCount(text); err == nil && f.value.OverflowInt(n) {
			return &Error{Problem: text + " is too large"}
		}
		f.value.SetInt(n)
	}
	return err
}

// option reads a driver's option as the Go type of its kind, and stores it as text.
func (d decoder) option(f field, tree any) error {
	var (
		text     string
		list     []string
		count    int
		truth    bool
		duration time.Duration
		to       any = &text
	)
	switch f.option.Kind {
	case backend.Path:
		f.mark = markPath
	case backend.List:
		to = &list
	case backend.Int:
		to = &count
	case backend.Bool:
		to = &truth
	case backend.Duration:
		to = &duration
	}
	f.value = reflect.ValueOf(to).Elem()
	if err := d.value(f, tree); err != nil {
		return err
	}
	switch f.option.Kind {
	case backend.List:
		text = strings.Join(list, ",")
	case backend.Int:
		if count < 0 || count > maxOption {
			return d.errorf(f.key, "must be from 0 to %d, not %d", maxOption, count)
		}
		text = strconv.Itoa(count)
	case backend.Bool:
		text = strconv.FormatBool(truth)
	case backend.Duration:
		text = duration.String()
	}
	f.section[f.option.Key] = text
	return nil
}
