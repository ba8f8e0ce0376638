// Package targets is the one list of what the harness can run: each driver's modes, and the references.
package targets

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka"
	"github.com/kctl/kctl/internal/harness/kafka/kafkazk"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// References returns the targets that are someone else's controllers.
func References() []harness.Reference { return []harness.Reference{kafka.Target{}, kafkazk.Target{}} }

func parse(cfg *config.Config, name string) (harness.Target, error) {
	ours, err := cfg.Target(name)
	for _, reference := range References() {
		if err != nil && strings.EqualFold(strings.TrimSpace(name), reference.String()) {
			return reference, nil
		}
	}
	return own.Target{Target: ours}, err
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

// Usual returns each backend that is installed, in its default mode. For a bench's comparison it adds
// the modes that ask to be in that, and leaves out the backends that do not.
func Usual(ctx context.Context, cfg *config.Config, compared bool, warn func(string)) (usual []harness.Target, err error) {
	for _, driver := range cfg.Drivers {
		about := driver.Describe()
		if compared && about.OnRequest {
			continue
		}
		first := own.Target{Target: spec.Target{Driver: driver, Mode: about.Modes[0]}}
		err := first.Check(ctx, cfg)
		if _, misconfigured := errors.AsType[*config.Error](err); misconfigured || errors.Is(err, own.ErrStoreDown) {
			return nil, fmt.Errorf("%s cannot run: %w", first, err)
		} else if err != nil {
			warn(fmt.Sprintf("%s is left out: %v", about.Name, err))
			continue
		}
		var logs []harness.Target // last, so that a store's rows go from the oldest design to the newest
		for _, mode := range about.Modes[1:] {
			switch other := (own.Target{Target: spec.Target{Driver: driver, Mode: mode}}); {
			case !compared || !mode.Compare:
			case mode.Pull:
				logs = append(logs, other)
			default:
				usual = append(usual, other)
			}
		}
		usual = append(append(usual, first), logs...)
	}
	if len(usual) == 0 {
		return nil, errors.New("no backend can run here")
	}
	return usual, nil
}
