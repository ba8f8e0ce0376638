package backend

import (
	"strconv"
	"strings"
	"time"
)

// An Option is one key of a driver's config section. kctl reads it from the file or from
// KCTL_<BACKEND>_<KEY>, and checks its kind before the driver sees it.
type Option struct {
	Key     string // lower case, with '_' between words
	Kind    Kind
	Default string // as text, in the form that [Options] holds
	Help    string
}

// Kind is the type of an option's value.
type Kind int

// The kinds of option.
const (
	String   Kind = iota
	Secret        // a string that is never shown, logged or put on a command line
	Path          // a file or directory; relative to the config file, and absolute once read
	List          // strings, joined by commas
	Int           // not negative
	Bool          // "true" or "false"
	Duration      // as [time.ParseDuration] reads it; not negative
)

// Options maps a driver's keys to their values as text. A missing key reads as the zero value.
type Options map[string]string

// List returns the value of a [List] option.
func (o Options) List(key string) []string {
	if o[key] == "" {
		return nil
	}
	return strings.Split(o[key], ",")
}

// Int returns the value of an [Int] option.
func (o Options) Int(key string) int {
	n, _ := strconv.Atoi(o[key])
	return n
}

// Bool returns the value of a [Bool] option.
func (o Options) Bool(key string) bool { return o[key] == "true" }

// Duration returns the value of a [Duration] option.
func (o Options) Duration(key string) time.Duration {
	d, _ := time.ParseDuration(o[key])
	return d
}

// An OptionError is how [Driver.Configure] refuses a value, so that kctl can name the file and the key.
type OptionError struct {
	Key     string
	Problem string
}

func (e *OptionError) Error() string { return e.Key + ": " + e.Problem }
