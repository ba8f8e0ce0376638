package config

import (
	"errors"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/core/api"
)

// countForm captures a number and its suffix. It bounds the digits and the exponent, so that reading is quick.
var countForm = regexp.MustCompile(`^([+-]?\d{1,40}(?:_\d{3}){0,9}(?:\.\d{1,40})?(?:e\+?\d\d?)?) ?([km]?)$`)

// ParseCount reads a whole number, which may be written as 10k, 1.5m or 10_000.
func ParseCount(text string) (int64, error) {
	match := countForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, errNotACount(text)
	}
	number, suffix := match[1], match[2]

	// In much of the world a dot separates thousands.
	whole, fraction, _ := strings.Cut(number, ".")
	if suffix == "" && fraction == "000" {
		return 0, fmt.Errorf("%q could mean %s or %s000; write it without the dot", text, whole, whole)
	}

	// A float would round a large seed.
	value, ok := new(big.Rat).SetString(strings.ReplaceAll(number, "_", ""))
	if !ok {
		return 0, errNotACount(text)
	}
	value.Mul(value, big.NewRat(multiplierOf(suffix), 1))
	if !value.IsInt() {
		return 0, errNotACount(text)
	}
	if !value.Num().IsInt64() {
		return 0, fmt.Errorf("%s is too large", text)
	}
	return value.Num().Int64(), nil
}

func multiplierOf(suffix string) int64 {
	switch suffix {
	case "k":
		return 1_000
	case "m":
		return 1_000_000
	default:
		return 1
	}
}

func errNotACount(text string) error {
	return fmt.Errorf("%q is not a whole number, such as 3 or 10k", text)
}

// maxDuration leaves room to add and multiply durations.
const maxDuration = 365 * 24 * time.Hour

// ParseDuration reads a duration that has a unit, and is from 0 to a year.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	switch {
	case err != nil && isBareNumber(text):
		return 0, fmt.Errorf("%[1]s has no unit; write %[1]sms or %[1]ss", text)
	case err != nil:
		return 0, fmt.Errorf("%q is not a duration, such as 500ms, 2s or 5m", text)
	case d < 0:
		return 0, fmt.Errorf("%s is negative", text)
	case d > maxDuration:
		return 0, fmt.Errorf("%s is more than the limit of %.0fh, a year", text, maxDuration.Hours())
	}
	return d, nil
}

func isBareNumber(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return err == nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

// splitList reads "a, b" as two items.
func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// resolve makes path absolute, taking a relative one from base. It leaves "", "-" and URLs alone.
func resolve(base, path string) (string, error) {
	if path == "" || path == "-" || strings.Contains(path, "://") {
		return path, nil
	}
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		return filepath.Join(home, strings.TrimPrefix(path, "~")), nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	return filepath.Abs(path)
}

// checkSmallFile refuses what is too large to be a certificate or a key, which are read whole.
func checkSmallFile(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		// The file may be meant for another machine or backend. Whatever reads it will report that it is missing.
		return nil
	}
	isDevice := info.Mode()&os.ModeDevice != 0
	if isDevice || info.Size() > maxFileBytes {
		return fmt.Errorf("%s is not a file of at most %d MiB", path, maxFileBytes>>20)
	}
	return nil
}

// ParseAssignment reads replica lists as kafka-topics.sh takes them: "1:2,2:3" puts partition 0
// on brokers 1 and 2, and partition 1 on 2 and 3. Whether they can be used is for the controller to say.
func ParseAssignment(text string) (*api.Assignment, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the assignment is empty; write it as 1:2,2:3")
	}
	assignment := &api.Assignment{}
	for partition, list := range strings.Split(text, ",") {
		var brokers []int32
		for word := range strings.SplitSeq(list, ":") {
			id, err := strconv.ParseUint(strings.TrimSpace(word), 10, 31)
			if err != nil {
				return nil, fmt.Errorf("partition %d: %q is not a broker id; write an assignment as 1:2,2:3", partition, word)
			}
			brokers = append(brokers, int32(id))
		}
		assignment.Append(brokers...)
	}
	return assignment, nil
}
