package zk

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/zk/internal/client"
	"github.com/kctl/kctl/backend/zk/internal/local"
	"github.com/kctl/kctl/backend/zk/internal/zktest"
	"github.com/kctl/kctl/internal/testing/need"
)

func TestConnectStringsAreReadAsZooKeeperReadsThem(t *testing.T) {
	readAs := map[string]string{
		"a:1":                   "a:1/kctl",
		"a,[::1], [::1]:2/":     "a:2181,[::1]:2181,[::1]:2/kctl",
		" a:1, b:2/apps/kctl/ ": "a:1,b:2/apps/kctl",
	}
	for connect, want := range readAs {
		r := external(t, connect).Report()
		if got := r.Settings[client.ConnectKey]; got != want || !r.External {
			t.Errorf("%q was read as %q, want %q", connect, got, want)
		}
	}
}

func TestBadOptionIsNamedWithoutItsSecret(t *testing.T) {
	wantRefused := func(key string, options backend.Options) {
		t.Helper()
		_, err := Driver().Configure(backend.Config{Options: options})
		bad, ok := errors.AsType[*backend.OptionError](err)
		if !ok || bad.Key != key || strings.Contains(err.Error(), password) {
			t.Errorf("%v gave %v, want an error about %s", options, err, key)
		}
	}

	badServers := []string{"/chroot", "a:1,", "a:port", "a:70000", "a b:1", "::1", "zk://a:1", "me:" + password + "@a:1"}
	badChroots := []string{"a:1//x", "a:1/x/../y", "a:1/zookeeper/x", "a:1/x,b:2/x", "a:1/x\ty"}
	for _, connect := range slices.Concat(badServers, badChroots) {
		wantRefused("connect", backend.Options{"connect": connect})
	}

	wantRefused("user", backend.Options{"connect": "a", "password": password})
	wantRefused("password", backend.Options{"connect": "a", "user": "me"})
	wantRefused("user", backend.Options{"connect": "a", "user": "me:" + password, "password": password})
	wantRefused("password", backend.Options{"password": password})
	wantRefused("ca_file", backend.Options{"ca_file": "ca.pem"})
}

func TestConfigureNeedsNoZooKeeperAndCheckSaysHowToGetIt(t *testing.T) {
	s := configure(t, backend.Config{FailureTimeout: time.Second, Options: backend.Options{local.HomeKey: t.TempDir()}})
	if r := s.Report(); r.External || len(r.Warnings) > 0 {
		t.Errorf("the report is %+v", r)
	}
	zktest.WantText(t, s.Check(), "kctl setup zookeeper")
}

// localReport returns the report of an ensemble of three, which is not started.
func localReport(t *testing.T, c backend.Config) backend.Report {
	member := backend.StoreMember{Dir: "unused", Ports: make([]int, local.PortsPerMember)}
	c.Members = []backend.StoreMember{member, member, member}
	return configure(t, c).Report()
}

func TestTimeoutThatCannotBeHonouredIsReported(t *testing.T) {
	need.ZooKeeper(t)
	r := localReport(t, backend.Config{Mode: modes.Batched, FailureTimeout: 10 * time.Millisecond, Keys: 1000})
	if r.FailureTimeout != shortestTimeout || r.Settings["tickTime"] != "20" || len(r.Warnings) != 1 {
		t.Errorf("the report is %+v", r)
	}
	for _, key := range []string{"version", "java_version", "jvm_flags", "forceSync"} {
		if r.Settings[key] == "" {
			t.Errorf("the report lacks %s", key)
		}
	}
}

func TestEstimatesGrowWithKeysAndTheLargestSizesFitIn12GiB(t *testing.T) {
	mostKeys := map[string]int{modes.Batched: 1_000_000, modes.LogMode: 2_000_000}
	for mode, keys := range mostKeys {
		small := localReport(t, backend.Config{Mode: mode, FailureTimeout: time.Second, Keys: 1000})
		large := localReport(t, backend.Config{Mode: mode, FailureTimeout: time.Second, Keys: keys})

		if large.MemoryBytes <= small.MemoryBytes || large.MemoryBytes > 12<<30 {
			t.Errorf("%s: memory goes from %d to %d", mode, small.MemoryBytes, large.MemoryBytes)
		}
		if large.DiskBytes <= small.DiskBytes {
			t.Errorf("%s: disk goes from %d to %d", mode, small.DiskBytes, large.DiskBytes)
		}
	}
}
