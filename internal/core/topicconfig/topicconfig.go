// Package topicconfig defines Kafka's topic configs: their types, their defaults and the values that they take.
package topicconfig

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxTotalBytes bounds a topic's configs, so that its record fits a chunk.
	maxTotalBytes = 256 << 10
	// maxValueBytes is the longest string of Kafka's protocol.
	maxValueBytes = math.MaxInt16
)

// A Config is the definition of one topic config.
type Config struct {
	Name    string
	Default string
	// Synonym is the broker config that holds the same default, if Kafka has one.
	Synonym string
	// Internal says that the config is listed only for a topic that sets it.
	Internal bool

	takes values
}

// Type returns the type of the config's values.
func (c Config) Type() kmsg.ConfigType { return c.takes.kind }

// Canonical returns a valid value as Kafka shows it, such as "true" for " TRUE".
func (c Config) Canonical(value string) string {
	canonical, ok := c.takes.parse(strings.TrimSpace(value))
	if !ok {
		return value
	}
	return canonical
}

// All yields every config, by name.
func All() iter.Seq[Config] { return slices.Values(definitions) }

// Find returns the config with a name.
func Find(name string) (Config, error) {
	i := slices.IndexFunc(definitions, func(c Config) bool { return c.Name == name })
	if i < 0 {
		return Config{}, fmt.Errorf("%.100q is not one of Kafka's topic configs", name)
	}
	return definitions[i], nil
}

// Check says why a topic cannot have these configs, or returns nil.
func Check(configs map[string]string) error {
	if len(configs) == 0 {
		return nil
	}
	size := 0
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		if err := checkValue(name, configs[name]); err != nil {
			return err
		}
		size += len(name) + len(configs[name])
	}
	if size > maxTotalBytes {
		return fmt.Errorf("a topic's configs may take %d bytes, and these take %d", maxTotalBytes, size)
	}
	return checkCompactionLags(configs)
}

func checkValue(name, value string) error {
	c, err := Find(name)
	if err != nil {
		return err
	}
	if _, ok := c.takes.parse(strings.TrimSpace(value)); !ok {
		return fmt.Errorf("%s must be %s, not %.100q", name, c.takes.description, value)
	}
	if len(value) > maxValueBytes {
		return fmt.Errorf("the value of %s may take %d bytes, and takes %d", name, maxValueBytes, len(value))
	}
	return nil
}

// checkCompactionLags refuses a least lag that is above the greatest.
// It has nothing to test unless both are set, since their defaults are the extremes.
func checkCompactionLags(configs map[string]string) error {
	least, leastErr := strconv.ParseInt(strings.TrimSpace(configs[minCompactionLag]), 10, 64)
	most, mostErr := strconv.ParseInt(strings.TrimSpace(configs[maxCompactionLag]), 10, 64)
	if leastErr == nil && mostErr == nil && least > most {
		return fmt.Errorf("%s (%d) must not be above %s (%d)", minCompactionLag, least, maxCompactionLag, most)
	}
	return nil
}

// Append adds to a list config those of the items that it lacks.
func Append(configs map[string]string, name, items string) error {
	list, err := listOf(configs, name)
	if err != nil {
		return err
	}
	list = append(list, split(items)...)
	configs[name] = strings.Join(distinct(list), ",")
	return nil
}

// Subtract takes items out of a list config.
func Subtract(configs map[string]string, name, items string) error {
	list, err := listOf(configs, name)
	if err != nil {
		return err
	}
	unwanted := map[string]bool{}
	for _, item := range split(items) {
		unwanted[item] = true
	}
	kept := slices.DeleteFunc(list, func(item string) bool { return unwanted[item] })
	configs[name] = strings.Join(kept, ",")
	return nil
}

// listOf returns the items of a list config, which are the default's if it is not set.
func listOf(configs map[string]string, name string) ([]string, error) {
	c, err := Find(name)
	if err != nil {
		return nil, err
	}
	if c.Type() != kmsg.ConfigTypeList {
		return nil, fmt.Errorf("only a list can be appended to or subtracted from, and not %s", name)
	}
	value, set := configs[name]
	if !set {
		value = c.Default
	}
	return split(value), nil
}
