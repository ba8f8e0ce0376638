package cli

import (
	"fmt"
	"math"
	"strings"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/input/config"
)

// A countFlag is a flag such as 6 or 10k. The controller judges its value, so that the error is Kafka's.
type countFlag struct {
	n     int32
	given bool
}

func (f *countFlag) String() string { return "" }
func (f *countFlag) Type() string   { return "N" }

func (f *countFlag) Set(text string) error {
	n, err := config.ParseCount(text)
	if err != nil {
		return err
	}
	if n > math.MaxInt32 || n < math.MinInt32 {
		return fmt.Errorf("%s is too large", text)
	}
	f.n = int32(n)
	f.given = true
	return nil
}

// orDefault returns the count, or -1 if the flag was not given, which leaves the choice to the controller.
func (f *countFlag) orDefault() int32 {
	if !f.given {
		return -1
	}
	return f.n
}

// An assignmentFlag is a flag such as 1:2,2:3.
type assignmentFlag struct {
	lists *api.Assignment // nil if the flag was not given
}

func (f *assignmentFlag) String() string { return "" }
func (f *assignmentFlag) Type() string   { return "LISTS" }

func (f *assignmentFlag) Set(text string) error {
	lists, err := config.ParseAssignment(text)
	if err != nil {
		return err
	}
	f.lists = lists
	return nil
}

const exampleConfig = "min.insync.replicas=2"

// A configsFlag is a flag that is given once for each NAME=VALUE, since a value may hold commas.
type configsFlag map[string]string

func (configsFlag) String() string { return "" }
func (configsFlag) Type() string   { return "NAME=VALUE" }

func (f configsFlag) Set(text string) error {
	name, value, hasValue := strings.Cut(text, "=")
	name = strings.TrimSpace(name)
	if name == "" || !hasValue {
		return fmt.Errorf("write NAME=VALUE, such as %s", exampleConfig)
	}
	f[name] = value
	return nil
}
