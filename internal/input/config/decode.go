package config

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
)

// Limits on a value, wherever it comes from.
const (
	maxItems  = 1000    // the size of a map, or of a list of single values
	maxOption = 1 << 40 // a driver's number, for which the driver may have a lower limit
)

// maxValueBytes returns the limit on the text of a key's value.
func maxValueBytes(key string) int {
	list, _, _ := strings.Cut(key, "[")
	switch list {
	case "topics":
		// An assignment may be long, and the controller's rules bound a topic's other values.
		return maxFileBytes
	case "nodes", "racks":
		// A broker could not register with a longer rack or address.
		return 1 << 10
	default:
		return 16 << 10
	}
}

// A decoder stores one layer's values in the fields of the schema.
// Each value that its methods take is as a [table] holds it: a string, nil, a list or a table.
type decoder struct {
	from layer
	// baseDir is what relative paths start from.
	baseDir string
	// given gains each key that the layer gives.
	given map[string]layer
	// keysOnly passes over the values, and so only refuses unknown keys.
	keysOnly bool
}

// decodeSection stores the keys of a section in the fields that they name. The top level is the section "".
func (d decoder) decodeSection(section string, fields []field, value any) error {
	if value == nil {
		return nil
	}
	keys, isTable := value.(table)
	if !isTable {
		return d.decodeMainKey(section, fields, value)
	}
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		if err := d.decodeName(section, name, fields, keys[name]); err != nil {
			return err
		}
	}
	return nil
}

// decodeMainKey stores a value that was given in place of a whole section, as in `network: zones`.
func (d decoder) decodeMainKey(section string, fields []field, value any) error {
	for _, f := range fields {
		if f.standsFor() == section {
			return d.decodeField(f, value)
		}
	}
	names := strings.Join(namesIn(section, fields), ", ")
	return d.from.errorf(section, "expected keys with values below it: %s", names)
}

// decodeName stores what a section has under one name, which may be a key or a further section.
func (d decoder) decodeName(section, name string, fields []field, value any) error {
	key := join(section, name)
	if !slices.Contains(namesIn(section, fields), name) {
		return &unknownKeyError{key: key, err: d.from.refuseUnknownKey(section, name, fields)}
	}
	for _, f := range fields {
		if f.key == key {
			return d.decodeField(f, value)
		}
	}
	return d.decodeSection(key, fields, value)
}

// namesIn returns the keys and sections that lie directly in a section.
func namesIn(section string, fields []field) []string {
	var names []string
	for _, f := range fields {
		if rest, ok := strings.CutPrefix(f.key, join(section, "")); ok {
			name, _, _ := strings.Cut(rest, ".")
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}

// decodeField stores the value of one key, and notes that the key was given. A nil value leaves the default.
func (d decoder) decodeField(f field, value any) error {
	if value == nil || d.keysOnly {
		return nil
	}
	d.given[f.key] = d.from
	if f.option != nil {
		return d.decodeOption(f, value)
	}
	return d.decodeValue(f, value)
}

// decodeOption reads a driver's key as the Go type of its kind, and stores it as text in the driver's section.
func (d decoder) decodeOption(f field, value any) error {
	typed := f.asGoValue()
	if err := d.decodeValue(typed, value); err != nil {
		return err
	}

	text := fmt.Sprint(typed.value.Interface())
	switch f.option.Kind {
	case backend.List:
		text = strings.Join(typed.value.Interface().([]string), ",")
	case backend.Int:
		n := typed.value.Int()
		if n < 0 || n > maxOption {
			return d.from.errorf(f.key, "must be from 0 to %d, not %d", maxOption, n)
		}
	}
	f.section[f.option.Key] = text
	return nil
}

func (d decoder) decodeValue(f field, value any) error {
	switch f.value.Kind() {
	case reflect.Struct:
		return d.decodeSection(f.key, fieldsOf(f.value, f.key), value)
	case reflect.Slice:
		return d.decodeList(f, value)
	case reflect.Map:
		return d.decodeMap(f, value)
	default:
		return d.decodeScalar(f, value)
	}
}

// decodeList replaces a list.
func (d decoder) decodeList(f field, value any) error {
	items, err := d.itemsOf(f, value)
	if err != nil {
		return err
	}
	itemType := f.value.Type().Elem()
	if len(items) > maxItems && itemType.Kind() != reflect.Struct {
		return d.from.errorf(f.key, "has %d values, more than the limit of %d", len(items), maxItems)
	}

	itemsMainKey := mainKey(itemType)
	f.value.SetZero()
	for i, item := range items {
		if text, isText := item.(string); isText && itemsMainKey != "" {
			item = table{itemsMainKey: text}
		}
		decoded := field{key: element(f.key, i), value: reflect.New(itemType).Elem()}
		if err := d.decodeValue(decoded, item); err != nil {
			return err
		}
		f.value.Set(reflect.Append(f.value, decoded.value))
	}
	return nil
}

// thousandsSeparator finds a comma such as that of "10,000".
var thousandsSeparator = regexp.MustCompile(`\d,0\d\d`)

// itemsOf returns the items of a list, which may also be written as "a,b".
func (d decoder) itemsOf(f field, value any) ([]any, error) {
	if items, isList := value.([]any); isList {
		return items, nil
	}

	itemType := f.value.Type().Elem()
	itemsCanBeText := itemType.Kind() != reflect.Struct || mainKey(itemType) != ""
	text, isText := value.(string)
	if !isText || !itemsCanBeText {
		return nil, d.from.errorf(f.key, "expected a list")
	}
	if itemType.Kind() == reflect.Int && thousandsSeparator.MatchString(text) {
		return nil, d.from.errorf(f.key, "in %q the commas separate values; write 10000 or 10k", text)
	}

	var items []any
	for _, item := range splitList(text) {
		items = append(items, item)
	}
	return items, nil
}

// decodeMap replaces a map.
func (d decoder) decodeMap(f field, value any) error {
	pairs, err := d.pairsOf(f, value)
	if err != nil {
		return err
	}
	f.value.SetZero()
	return d.addPairs(f, "", pairs)
}

// pairsOf returns the names and values of a map, which may also be written as "a=1,b=2".
func (d decoder) pairsOf(f field, value any) (table, error) {
	const expectedPairs = "expected names with values"
	if pairs, isTable := value.(table); isTable {
		return pairs, nil
	}
	text, isText := value.(string)
	if !isText {
		return nil, d.from.errorf(f.key, expectedPairs)
	}

	pairs := table{}
	for _, pair := range splitList(text) {
		name, valueText, hasValue := strings.Cut(pair, "=")
		if !hasValue {
			return nil, d.from.errorf(f.key, expectedPairs)
		}
		name = strings.ToLower(strings.TrimSpace(name))
		if pairs[name] != nil {
			return nil, d.from.errorf(f.key, "%q is given twice", name)
		}
		pairs[name] = valueText
	}
	return pairs, nil
}

// addPairs adds to a map. It joins nested names with dots, since TOML reads retention.ms = 1 as a table in a table.
func (d decoder) addPairs(f field, prefix string, pairs table) error {
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		var err error
		if nested, _ := pairs[name].(table); len(nested) > 0 {
			err = d.addPairs(f, join(prefix, name), nested)
		} else {
			err = d.addPair(f, join(prefix, name), pairs[name])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) addPair(f field, name string, value any) error {
	if f.value.IsNil() {
		f.value.Set(reflect.MakeMap(f.value.Type()))
	}
	if f.value.Len() == maxItems {
		return d.from.errorf(f.key, "has more than the limit of %d names", maxItems)
	}
	if f.value.MapIndex(reflect.ValueOf(name)).IsValid() {
		return d.from.errorf("", "key %q is given twice", join(f.key, name))
	}

	decoded := field{key: join(f.key, name), value: reflect.New(f.value.Type().Elem()).Elem()}
	if err := d.decodeValue(decoded, value); err != nil {
		return err
	}
	f.value.SetMapIndex(reflect.ValueOf(name), decoded.value)
	return nil
}

// decodeScalar stores a single value.
func (d decoder) decodeScalar(f field, value any) error {
	text, isText := value.(string)
	if !isText {
		return d.from.errorf(f.key, "expected a single value")
	}
	limit := maxValueBytes(f.key)
	if len(text) > limit {
		return d.from.errorf(f.key, "is longer than the limit of %d bytes", limit)
	}
	if err := d.parseInto(f, text); err != nil {
		return d.from.errorf(f.key, "%v", err)
	}
	return nil
}

// parseInto reads text as the Go type of the field.
func (d decoder) parseInto(f field, text string) error {
	var err error
	switch into := f.value.Addr().Interface().(type) {
	case *time.Duration:
		*into, err = ParseDuration(text)
	case *Timeout:
		*into, err = parseTimeout(text)
	case *bool:
		*into, err = parseBool(text)
	case *Share:
		*into, err = ParseShare(text)
	case *Rate:
		*into, err = parseRate(text)
	case *string:
		*into, err = d.parseString(f, text)
	default:
		err = parseWordOrCount(f.value, text)
	}
	return err
}

func (d decoder) parseString(f field, text string) (string, error) {
	if f.mark == markSecret {
		return text, nil
	}
	text = strings.TrimSpace(text)

	switch f.mark {
	case markWorkPath:
		return resolve("", text)
	case markPath:
		path, err := resolve(d.baseDir, text)
		if err != nil {
			return "", err
		}
		if strings.HasSuffix(f.key, "_file") {
			return path, checkSmallFile(path)
		}
		return path, nil
	default:
		return text, nil
	}
}

// parseWordOrCount reads an integer of any size, or a named string type, which holds one of a few words such as a role.
func parseWordOrCount(into reflect.Value, text string) error {
	if into.Kind() == reflect.String {
		into.SetString(strings.ToLower(strings.TrimSpace(text)))
		return nil
	}
	n, err := ParseCount(text)
	if err != nil {
		return err
	}
	if into.OverflowInt(n) {
		return fmt.Errorf("%s is too large", text)
	}
	into.SetInt(n)
	return nil
}
