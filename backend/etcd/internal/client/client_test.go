package client

import (
	"errors"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/internal/host"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect returns a Client of one member. Its TTL is so long that it starts no round of keep-alives but the first.
func connect(t *testing.T, addr string) *Client {
	t.Helper()
	c, err := New(Config{Addrs: []string{addr}, TTL: time.Hour}, host.Dial, 0)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestRejectionOfOneCallSaysNothingOfTheOthers(t *testing.T) {
	own := Config{}.translate("a:1", rpctypes.ErrGRPCNoLeader)
	others := errorForOtherCalls(own)

	if !isRejection(own) || isRejection(others) {
		t.Errorf("of %q and %q, only the first should be a rejection", own, others)
	}
	if !errors.Is(others, modes.ErrTransient) || others.Error() != own.Error() {
		t.Errorf("%q became %q", own, others)
	}
}
