package zk

import (
	"errors"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/zk/internal/zktest"
	"github.com/kctl/kctl/internal/testing/need"
)

func TestEnsembleThatIsDownIsNamedServerByServer(t *testing.T) {
	t.Parallel()
	dead := testcluster.Addr(zktest.FreePort(t))
	mute := zktest.Mute(t)

	err := external(t, dead+","+mute).Ready(testcluster.Context(t))

	zktest.WantText(t, err, "waited 7s")
	zktest.WantText(t, err, dead+": connect: connection refused")
	zktest.WantText(t, err, mute+": does not answer")
}

func TestConnectionLimitIsNamed(t *testing.T) {
	need.ZooKeeper(t)
	t.Parallel()
	s := external(t, zktest.StartStandalone(t, "maxClientCnxns=2"))
	ctx := testcluster.Context(t)
	awaitProbed(t, s)
	controller, _ := openController(t, s, 1)
	openBroker(t, s, 2)

	// Each of these calls needs a third connection.
	const calls = 4
	refusals := make(chan error, calls)
	go func() { refusals <- s.Ready(ctx) }()
	go func() {
		_, err := s.Open(ctx, zktest.NewBroker(t, 3))
		refusals <- err
	}()
	go func() {
		_, err := controller.Join(ctx, backend.Member{ID: 1})
		refusals <- err
	}()
	go func() {
		_, err := controller.Campaign(ctx)
		refusals <- err
	}()

	for range calls {
		err := <-refusals
		zktest.WantText(t, err, "maxClientCnxns (60 by default), raise that")
		if ctx.Err() != nil || errors.Is(err, backend.ErrUnusable) {
			t.Errorf("%q came only with the deadline, or would stop a running node", err)
		}
	}
}
