// Package targets is the one list of what the harness can run: each driver's modes, and the references.
package targets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka"
	"github.com/kctl/kctl/internal/harness/kafka/kafkazk"
	"github.com/kctl/kctl/internal/harness/kafka/whole"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/serverprops"
	"github.com/kctl/kctl/internal/spec"
)

// References returns the targets that are real Kafka.
func References() []harness.Reference {
	return []harness.Reference{
		kafka.Target{},
		kafkazk.Target{},
		whole.Target{Side: serverprops.KRaft},
		whole.Target{Side: serverprops.ZooKeeper},
	}
}

// IsWhole says whether a target's brokers are real.
func IsWhole(target harness.Target) bool {
	_, is := target.(whole.Target)
	return is
}

// parse prefers a backend to a reference of the same name.
func parse(cfg *config.Config, name string) (harness.Target, error) {
	ours, err := cfg.Target(name)
	if err == nil {
		return own.Target{Target: ours}, nil
	}

	var names []string
	for _, reference := range References() {
		if strings.EqualFold(strings.TrimSpace(name), reference.String()) {
			return reference, nil
		}
		names = append(names, reference.String())
	}
	// The nearest backend to a misspelt kafka is kraft, which is not Kafka.
	backendName, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(name)), ":")
	if backendName == "kafka" || config.Suggest(backendName, names) != "" {
		return nil, fmt.Errorf("unknown target %q%s\n%s", name, config.Hint(name, names), config.WhichAreKafka)
	}
	return nil, err
}

// Check says which of some targets cannot run here, and why.
func Check(ctx context.Context, cfg *config.Config, named []harness.Target) error {
	for _, t := range named {
		if err := t.Check(ctx, cfg); err != nil {
			return fmt.Errorf("%s cannot run: %w", t, err)
		}
	}
	return nil
}

// A Selection says which modes of a backend a command runs if the user names no target.
type Selection func(backend.Description) []backend.Mode

// DefaultModes selects every backend, in its default mode.
func DefaultModes(about backend.Description) []backend.Mode {
	return about.Modes[:1]
}

// ComparedModes selects what a bench compares: the default mode and those that ask to be compared, of each backend
// that is not only run on request.
func ComparedModes(about backend.Description) []backend.Mode {
	if about.OnRequest {
		return nil
	}
	return slices.DeleteFunc(everyMode(about), func(mode backend.Mode) bool {
		return mode != about.Modes[0] && !mode.Compare
	})
}

// everyMode goes from the oldest design to the newest, which is a log.
func everyMode(about backend.Description) []backend.Mode {
	var older, logs []backend.Mode
	for _, mode := range about.Modes[1:] {
		if mode.Pull {
			logs = append(logs, mode)
		} else {
			older = append(older, mode)
		}
	}
	return slices.Concat(older, DefaultModes(about), logs)
}

// installed returns the selected modes of each backend that is installed. It warns of the backends that are not.
func installed(
	ctx context.Context, cfg *config.Config, selected Selection, warn func(string),
) ([]harness.Target, error) {
	var usual []harness.Target
	for _, driver := range cfg.Drivers {
		about := driver.Describe()
		modes := selected(about)
		if len(modes) == 0 {
			continue
		}

		byDefault := ownTarget(driver, about.Modes[0])
		err := byDefault.Check(ctx, cfg)
		if isUsersToMend(err) {
			return nil, fmt.Errorf("%s cannot run: %w", byDefault, err)
		}
		if err != nil {
			warn(fmt.Sprintf("%s is left out: %v", about.Name, err))
			continue
		}
		for _, mode := range modes {
			usual = append(usual, ownTarget(driver, mode))
		}
	}
	if len(usual) == 0 {
		return nil, errors.New("no backend can run here")
	}
	return usual, nil
}

func ownTarget(driver backend.Driver, mode backend.Mode) own.Target {
	return own.Target{Target: spec.Target{Driver: driver, Mode: mode}}
}

// isUsersToMend tells a backend that the user has set up wrongly from one that is merely not installed.
func isUsersToMend(err error) bool {
	_, misconfigured := errors.AsType[*config.Error](err)
	return misconfigured || errors.Is(err, own.ErrStoreDown)
}
