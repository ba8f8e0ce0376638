package topicconfig

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// values says which values a config takes.
type values struct {
	kind        kmsg.ConfigType
	description string
	// parse takes a text with no space around it, and returns it as Kafka would show it.
	parse func(text string) (canonical string, ok bool)
}

// IsTrue reads the value of a boolean config.
func IsTrue(value string) bool { return strings.EqualFold(strings.TrimSpace(value), "true") }

func booleans() values {
	parse := func(text string) (string, bool) {
		if IsTrue(text) {
			return "true", true
		}
		return "false", strings.EqualFold(text, "false")
	}
	return values{kind: kmsg.ConfigTypeBoolean, description: "true or false", parse: parse}
}

func longsFrom(least int64) values { return wholeNumbers(kmsg.ConfigTypeLong, least, math.MaxInt64) }
func intsFrom(least int64) values  { return ints(least, math.MaxInt32) }

func ints(least, most int64) values { return wholeNumbers(kmsg.ConfigTypeInt, least, most) }

func wholeNumbers(kind kmsg.ConfigType, least, most int64) values {
	description := "a whole number"
	if least > math.MinInt64 {
		description += fmt.Sprint(" from ", least)
	}
	if most < math.MaxInt64 {
		description += fmt.Sprint(" to ", most)
	}
	parse := func(text string) (string, bool) {
		n, err := strconv.ParseInt(text, 10, 64)
		return strconv.FormatInt(n, 10), err == nil && n >= least && n <= most
	}
	return values{kind: kind, description: description, parse: parse}
}

func gzipLevels() values {
	levels := ints(1, 9)
	parse := func(text string) (string, bool) {
		canonical, ok := levels.parse(text)
		return canonical, ok || canonical == "-1"
	}
	return values{kind: levels.kind, description: "-1 or " + levels.description, parse: parse}
}

func ratios() values {
	parse := func(text string) (string, bool) {
		ratio, err := strconv.ParseFloat(text, 64)
		return formatRatio(ratio), err == nil && ratio >= 0 && ratio <= 1
	}
	return values{kind: kmsg.ConfigTypeDouble, description: "a number from 0 to 1", parse: parse}
}

// formatRatio writes a number as Java does: always with a point, and with an exponent below 0.001.
func formatRatio(ratio float64) string {
	withPoint := func(digits string) string {
		if strings.Contains(digits, ".") {
			return digits
		}
		return digits + ".0"
	}
	if ratio == 0 || ratio >= 0.001 {
		return withPoint(strconv.FormatFloat(ratio, 'f', -1, 64))
	}
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(ratio, 'E', -1, 64), "E-")
	return withPoint(digits) + "E-" + strings.TrimLeft(exponent, "0")
}

func oneOf(choices ...string) values {
	parse := func(text string) (string, bool) { return text, slices.Contains(choices, text) }
	return values{kind: kmsg.ConfigTypeString, description: "one of " + strings.Join(choices, ", "), parse: parse}
}

func cleanupPolicies() values {
	isUnknown := func(item string) bool { return item != "delete" && item != "compact" }
	parse := func(text string) (string, bool) {
		items := distinct(split(text))
		return strings.Join(items, ","), !slices.ContainsFunc(items, isUnknown)
	}
	return values{kind: kmsg.ConfigTypeList, description: "a list of delete and compact", parse: parse}
}

func throttledReplicas() values {
	isMalformed := func(item string) bool {
		partition, broker, _ := strings.Cut(item, ":")
		return item != "" && (!isDigits(partition) || !isDigits(broker))
	}
	parse := func(text string) (string, bool) {
		items := split(text)
		return strings.Join(items, ","), text == "*" || !slices.ContainsFunc(items, isMalformed)
	}
	return values{kind: kmsg.ConfigTypeList, description: "* or a list of partition:broker", parse: parse}
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// split returns a list's items without the space around them.
func split(list string) []string {
	if strings.TrimSpace(list) == "" {
		return nil
	}
	var items []string
	for item := range strings.SplitSeq(list, ",") {
		items = append(items, strings.TrimSpace(item))
	}
	return items
}

// distinct keeps the first of each item.
func distinct(items []string) []string {
	var kept []string
	seen := map[string]bool{}
	for _, item := range items {
		if !seen[item] {
			kept = append(kept, item)
		}
		seen[item] = true
	}
	return kept
}
