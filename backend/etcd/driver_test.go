package etcd

import (
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
)

func TestBadOptionIsNamedAndNoSecretShown(t *testing.T) {
	const addr = "127.0.0.1:1" // never dialled
	for _, c := range []struct {
		key     string
		options backend.Options
	}{
		{endpointsKey, backend.Options{endpointsKey: "127.0.0.1"}},
		{endpointsKey, backend.Options{endpointsKey: addr + ","}},
		{endpointsKey, backend.Options{endpointsKey: "ftp://" + addr}},
		{endpointsKey, backend.Options{endpointsKey: "https://me:" + password + "@" + addr}},
		{endpointsKey, backend.Options{endpointsKey: "https://" + addr + ",http://" + addr}},
		{passwordKey, backend.Options{endpointsKey: addr, userKey: "me"}},
		{userKey, backend.Options{endpointsKey: addr, passwordKey: password}},
		{passwordKey, backend.Options{passwordKey: password}},
		{prefixKey, backend.Options{prefixKey: "/"}},
		{modes.CAFileKey, backend.Options{endpointsKey: addr, modes.CAFileKey: t.TempDir()}},
		{modes.KeyFileKey, backend.Options{endpointsKey: addr, modes.CertFileKey: "cert.pem"}},
		{modes.InFlightKey, backend.Options{modes.InFlightKey: "1000000"}},
	} {
		_, err := Driver().Configure(backend.Config{Options: c.options})
		if bad, ok := errors.AsType[*backend.OptionError](err); !ok || bad.Key != c.key || strings.Contains(err.Error(), password) {
			t.Errorf("%v: got %v, want an error about %s", c.options, err, c.key)
		}
	}
}

func TestTimeoutThatEtcdCannotHonourIsReported(t *testing.T) {
	for _, c := range []struct {
		endpoints   string
		asked, want time.Duration
	}{
		{"", time.Second, time.Second},
		{"", 200 * time.Millisecond, time.Second},
		{"", 2600 * time.Millisecond, 3 * time.Second},
		{"127.0.0.1:1", time.Second, 2 * time.Second},
	} {
		s, err := Driver().Configure(backend.Config{FailureTimeout: c.asked, Options: backend.Options{endpointsKey: c.endpoints}})
		must(t, err)
		r := s.Report()
		if r.FailureTimeout != c.want || (len(r.Warnings) > 0) != (c.asked != c.want) || r.External != (c.endpoints != "") {
			t.Errorf("%+v: got %+v", c, r)
		}
	}
}

func TestMembersStopOnSIGTERMWithAndWithoutAQuorum(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{Quorum: 3})
	testcluster.Open(t, c.Controllers[0])
	testcluster.Elect(t, c.Controllers[0])
	leader, err := c.Store.Leader(testcluster.Context(t))
	must(t, err)
	for i := range c.Members() {
		member := c.Member((leader + i) % c.Members())
		testcluster.Signal(t, member, syscall.SIGTERM)
		must(t, host.Await(testcluster.Context(t), member, host.Gone))
	}
}
