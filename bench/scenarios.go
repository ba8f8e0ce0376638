package bench

import "github.com/kctl/kctl/internal/harness/scenario"

// A Scenario is one kind of fault.
type Scenario struct {
	Name    string
	Summary string
}

// Scenarios lists every scenario that runs on any network, loopback too.
func Scenarios() []Scenario {
	return builtInWhere(func(s scenario.Scenario) bool { return !s.Emulated() })
}

// NetworkScenarios lists those that need an emulated network.
func NetworkScenarios() []Scenario {
	return builtInWhere(scenario.Scenario.Emulated)
}

func builtInWhere(wanted func(scenario.Scenario) bool) []Scenario {
	var all []Scenario
	for _, s := range scenario.BuiltIn() {
		if wanted(s) {
			all = append(all, Scenario{Name: s.Name, Summary: s.Summary})
		}
	}
	return all
}
