package bench

import "github.com/kctl/kctl/internal/harness/scenario"

// A Scenario is one kind of fault.
type Scenario struct {
	Name    string
	Summary string
}

// Scenarios lists every scenario that runs on any network, loopback too.
func Scenarios() []Scenario { return builtIn(false) }

// NetworkScenarios lists those that need an emulated network.
func NetworkScenarios() []Scenario { return builtIn(true) }

func builtIn(emulated bool) (all []Scenario) {
	for _, s := range scenario.BuiltIn() {
		if s.Emulated() == emulated {
			all = append(all, Scenario{s.Name, s.Summary})
		}
	}
	return all
}
