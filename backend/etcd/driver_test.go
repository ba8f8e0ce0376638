package etcd

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/etcd/internal/etcdtest"
	"github.com/kctl/kctl/backend/internal/modes"
)

func TestBadOptionIsNamedAndNoSecretShown(t *testing.T) {
	const (
		addr      = "127.0.0.1:1" // This is never dialled.
		endpoints = client.EndpointsKey
		secret    = etcdtest.Password
	)
	cases := []struct {
		key     string
		options backend.Options
	}{
		{endpoints, backend.Options{endpoints: "127.0.0.1"}},
		{endpoints, backend.Options{endpoints: addr + ","}},
		{endpoints, backend.Options{endpoints: "ftp://" + addr}},
		{endpoints, backend.Options{endpoints: "https://me:" + secret + "@" + addr}},
		{endpoints, backend.Options{endpoints: "https://" + addr + ",http://" + addr}},
		{client.PasswordKey, backend.Options{endpoints: addr, client.UserKey: "me"}},
		{client.UserKey, backend.Options{endpoints: addr, client.PasswordKey: secret}},
		{client.PasswordKey, backend.Options{client.PasswordKey: secret}},
		{client.PrefixKey, backend.Options{client.PrefixKey: "/"}},
		{modes.CAFileKey, backend.Options{endpoints: addr, modes.CAFileKey: t.TempDir()}},
		{modes.KeyFileKey, backend.Options{endpoints: addr, modes.CertFileKey: "cert.pem"}},
		{modes.InFlightKey, backend.Options{modes.InFlightKey: "1000000"}},
	}
	for _, c := range cases {
		_, err := Driver().Configure(backend.Config{Options: c.options})
		bad, ok := errors.AsType[*backend.OptionError](err)
		if !ok || bad.Key != c.key || strings.Contains(err.Error(), secret) {
			t.Errorf("%v: got %v, want an error about %s", c.options, err, c.key)
		}
	}
}

func TestTimeoutThatEtcdCannotHonourIsReported(t *testing.T) {
	cases := []struct {
		endpoints   string
		asked, want time.Duration
	}{
		{asked: time.Second, want: time.Second},
		{asked: 200 * time.Millisecond, want: time.Second},
		{asked: 2600 * time.Millisecond, want: 3 * time.Second},
		{endpoints: "127.0.0.1:1", asked: time.Second, want: 2 * time.Second},
	}
	for _, c := range cases {
		options := backend.Options{client.EndpointsKey: c.endpoints}
		s, err := Driver().Configure(backend.Config{FailureTimeout: c.asked, Options: options})
		must(t, err)

		r := s.Report()
		warned := len(r.Warnings) > 0
		wantWarning := c.asked != c.want
		wantExternal := c.endpoints != ""
		if r.FailureTimeout != c.want || warned != wantWarning || r.External != wantExternal {
			t.Errorf("%+v: got %+v", c, r)
		}
	}
}
