package spec_test

import (
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/spec"
)

func TestAnAddressGivesSSHAHostAndAPort(t *testing.T) {
	destinations := map[string]spec.Destination{
		"db1":                   {Target: "db1"},
		"db1:2201":              {Target: "db1", Port: 2201},
		"me@db1.test:2201":      {Target: "me@db1.test", Port: 2201},
		"me@corp@10.0.0.1":      {Target: "me@corp@10.0.0.1"},
		"ssh://me@db1:2201/":    {Target: "me@db1", Port: 2201},
		"[db1]:2201":            {Target: "db1", Port: 2201},
		"[::1]:2201":            {Target: "::1", Port: 2201},
		"ssh://me@[::1]":        {Target: "me@::1"},
		"2001:db8::1:2201":      {Target: "2001:db8::1:2201"},
		"me@[fe80::1%eth0]:222": {Target: "me@fe80::1%eth0", Port: 222},
	}
	for address, want := range destinations {
		got, err := spec.Host{Address: address}.Destination()
		if err != nil || got != want {
			t.Errorf("%s gives %+v and %v, want %+v", address, got, err, want)
		}
	}
}

func TestAnAddressThatSSHCouldMisreadIsRefused(t *testing.T) {
	refusals := map[string][]string{
		"is not a host for ssh": {
			"", "-v", "-v@db1", "me@-v", "@db1", "db 1", "db1;x", "[::1", "[::1]22", "fe80::1%a;b", "me:secret@db1", ":22",
		},
		"not a number from 1 to 65535": {"db1:", "db1:0", "db1:65536", "db1:ssh", "db1:/data", "[::1]:-1"},
	}
	for want, addresses := range refusals {
		for _, address := range addresses {
			_, err := spec.Host{Address: address}.Destination()
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q gives %v, want %q", address, err, want)
			}
		}
	}
}
