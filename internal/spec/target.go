package spec

import "github.com/kctl/kctl/backend"

// A Target is a backend in one of its modes.
type Target struct {
	Driver backend.Driver
	Mode   backend.Mode
}

// String returns "zk" for a backend's default mode, and otherwise "zk:classic".
func (t Target) String() string {
	about := t.Driver.Describe()
	if t.Mode.Name == about.Modes[0].Name {
		return about.Name
	}
	return about.Name + ":" + t.Mode.Name
}

// Targets lists every mode of every driver.
func Targets(drivers []backend.Driver) []Target {
	var targets []Target
	for _, driver := range drivers {
		for _, mode := range driver.Describe().Modes {
			targets = append(targets, Target{Driver: driver, Mode: mode})
		}
	}
	return targets
}
