package check

import (
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/host/emulated"
)

func TestProgressIsDemandedOnlyWhereEnoughIsLeft(t *testing.T) {
	// A capital letter is a member of the store, a small one a controller, and a digit a broker.
	names := func(letters string) []string { return strings.Split(letters, "") }
	cut := func(from, to string) emulated.Faults {
		var faults emulated.Faults
		for _, a := range names(from) {
			for _, b := range names(to) {
				faults.Cuts = append(faults.Cuts, emulated.Cut{From: a, To: b})
			}
		}
		return faults
	}

	for what, c := range map[string]struct {
		embedded bool
		primary  string
		down     string
		faults   emulated.Faults
		want     bool
	}{
		"no fault":                       {want: true},
		"one of each is down":            {down: "Aa1", want: true},
		"no quorum":                      {down: "AB"},
		"half of the brokers":            {down: "12"},
		"one controller is left":         {down: "ab", want: true},
		"one voter is left":              {embedded: true, down: "ab"},
		"a controller loses its brokers": {faults: cut("a", "1234"), want: true},
		"all controllers lose them":      {faults: cut("abc", "12")},
		"the brokers lose the store":     {faults: cut("12", "AB")},
		"one stalled disk":               {faults: emulated.Faults{Stalled: names("A")}, want: true},
		"a stall beside a death":         {down: "B", faults: emulated.Faults{Stalled: names("A")}},
		"a cut beside a death":           {embedded: true, down: "c", faults: cut("a", "b")},
		"a primary is down":              {primary: "A", down: "A"},
		"a standby is down":              {primary: "A", down: "B", want: true},
		"a primary loses its standbys":   {primary: "A", faults: cut("A", "BC")},
		"lost packets":                   {faults: emulated.Faults{Losses: map[string]float64{"a": 0.5}}},
	} {
		isDown := func(name string) bool { return strings.Contains(c.down, name) }
		left := remains{
			members:     names("ABC"),
			controllers: names("abc"),
			brokers:     names("1234"),
			embedded:    c.embedded,
			primary:     c.primary,
			running:     slices.DeleteFunc(names("ABCabc1234"), isDown),
			faults:      c.faults,
		}
		if c.embedded {
			left.members = left.controllers
		}
		if got := left.mustWork(); got != c.want {
			t.Errorf("%s: it must work: %t", what, got)
		}
	}
}
