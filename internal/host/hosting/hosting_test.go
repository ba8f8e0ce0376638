package hosting_test

import (
	"os"
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/host/hosting"
	"github.com/kctl/kctl/internal/host/machine"
	"github.com/kctl/kctl/internal/spec"
)

// wantError takes an empty text for no error.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if text == "" && err != nil {
		t.Errorf("got %v, want no error", err)
	}
	if text != "" && (err == nil || !strings.Contains(err.Error(), text)) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestEachProviderSaysWhatItRefusesBeforeAnyLogin(t *testing.T) {
	machines := spec.Hosts{List: []spec.Host{{Address: "a"}, {Address: "b"}}}
	cases := []struct {
		settings                    hosting.Settings
		name                        string
		whyNoFaults, whyNoPlaintext string
	}{
		{name: "loopback", whyNoFaults: "add --network zones"},
		{name: "lan", settings: hosting.Settings{Network: spec.Network{Preset: "lan"}}},
		{
			name:           "hosts",
			settings:       hosting.Settings{SSH: machines},
			whyNoFaults:    "would need root",
			whyNoPlaintext: "add --insecure",
		},
		{name: "hosts", settings: hosting.Settings{SSH: machines, AllowPlaintext: true}, whyNoFaults: "would need root"},
	}
	for _, c := range cases {
		provider := hosting.Choose(c.settings)
		if got := provider.About().Name; got != c.name {
			t.Errorf("%+v is called %q, want %q", c.settings, got, c.name)
		}
		wantError(t, provider.CheckFaults(), c.whyNoFaults)
		wantError(t, provider.CheckPlaintext(), c.whyNoPlaintext)
		wantError(t, provider.Err(), "")
		provider.Close()
	}
}

func TestThisMachinesRoomDoesNotCountForOtherMachines(t *testing.T) {
	here := machine.Info{Cores: 2, AvailableBytes: 1 << 30}
	if room := hosting.Choose(hosting.Settings{}).Room(here); room != here {
		t.Errorf("loopback has %+v", room)
	}
	overSSH := hosting.Choose(hosting.Settings{SSH: spec.Hosts{List: []spec.Host{{Address: "a"}}}})
	if room := overSSH.Room(here); room != (machine.Info{}) {
		t.Errorf("a host that has not been logged in to has %+v", room)
	}
}

func TestLoopbackRefusesFaultsAndHasNoneToHeal(t *testing.T) {
	hosts := hosting.Loopback(datadir.Dir(t.TempDir()), &host.Loopback{})
	wantError(t, hosts.Inject(emulated.Faults{Stalled: []string{"1"}}), "has no links to cut")
	wantError(t, hosts.SetLoss(0.1), "has no links to cut")
	wantError(t, hosts.Heal(), "")
	if faults := hosts.Faults(); !faults.None() {
		t.Errorf("the faults are %+v", faults)
	}
}

func TestDirectoryGetsTheHostsThatItsDescriptionNames(t *testing.T) {
	descriptions := map[string]*spec.Cluster{
		"loopback": {},
		"zones":    {Local: spec.Local{Network: spec.Network{Preset: "zones"}}},
	}
	for want, described := range descriptions {
		hosts, err := hosting.Attach(datadir.Dir(t.TempDir()), &host.Loopback{}, described)
		if err != nil {
			t.Fatal(err)
		}
		if got := hosts.Provider().About().Name; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// Its pids are those of other machines, and must never be signalled on this one.
func TestClusterWhoseRecordOfHostsIsLostIsNotTakenForALocalOne(t *testing.T) {
	dir := datadir.Dir(t.TempDir())
	described := &spec.Cluster{Local: spec.Local{Hosts: []string{"a"}}}
	_, err := hosting.Attach(dir, &host.Loopback{}, described)
	wantError(t, err, "hosts.json is missing")

	wantError(t, dir.Prepare(), "")
	wantError(t, os.WriteFile(dir.Hosts(), []byte("{}"), 0o600), "")
	_, err = hosting.Attach(dir, &host.Loopback{}, nil)
	wantError(t, err, "hosts.json is damaged")
}
