package backendtest

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

// An attempt is one run of one check.
type attempt struct {
	t       *testing.T
	driver  backend.Driver
	mode    backend.Mode
	cluster *testcluster.Cluster
	model   *model

	// These are what the attempt has started, and must end before the next check.
	leaders []*leader
	brokers []*testcluster.Node
}

// An abandonment is the panic that ends an attempt early, without failing the test.
type abandonment struct{ reason error }

// abandon ends an attempt in which a healthy term or session has failed, as the contract lets it.
func (a *attempt) abandon(format string, args ...any) {
	panic(abandonment{reason: fmt.Errorf(format, args...)})
}

// run runs a check with every controller open. If the attempt is abandoned, it returns the reason.
func (a *attempt) run(check func(*attempt)) (abandoned error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case abandonment:
			abandoned = r.reason
		default:
			panic(r)
		}
		a.checkNoBadChunks()
	}()
	a.open(a.cluster.Controllers...)
	check(a)
	a.cleanUp()
	return nil
}

// cleanUp leaves the cluster with no leader and no broker.
func (a *attempt) cleanUp() {
	a.close(a.brokers...)
	for _, l := range a.leaders {
		a.resign(l)
	}
}

func (a *attempt) checkNoBadChunks() {
	for _, n := range a.cluster.Controllers {
		if n.State != nil && n.State.Err() != nil {
			a.t.Errorf("the State of node %d was given a bad chunk: %v", n.ID, n.State.Err())
		}
	}
}

func (a *attempt) ctx() context.Context { return testcluster.Context(a.t) }

func (a *attempt) embedded() bool { return a.driver.Describe().Embedded }

// nextSerial returns a number that no check has used in this cluster, and that is no controller's id.
func (a *attempt) nextSerial() int32 {
	a.model.lastSerial++
	return 100 + a.model.lastSerial
}

func (a *attempt) newKey() string { return fmt.Sprint("Key_", a.nextSerial()) }

// putNew returns a group that sets one new key.
func (a *attempt) putNew(value string) testcluster.Group {
	return testcluster.Group{testcluster.Put(a.newKey(), value)}
}

func (a *attempt) open(nodes ...*testcluster.Node) {
	a.t.Helper()
	testcluster.Open(a.t, nodes...)
}

func (a *attempt) close(nodes ...*testcluster.Node) {
	a.t.Helper()
	testcluster.Close(a.t, nodes...)
}

// controllers returns the controllers that are open.
func (a *attempt) controllers() []*testcluster.Node {
	all := slices.Clone(a.cluster.Controllers)
	return slices.DeleteFunc(all, func(n *testcluster.Node) bool { return n.Coordinator == nil })
}

// controllersExcept returns the controllers that are open, other than one.
func (a *attempt) controllersExcept(not *testcluster.Node) []*testcluster.Node {
	return slices.DeleteFunc(a.controllers(), func(n *testcluster.Node) bool { return n == not })
}

func (a *attempt) newBroker() *testcluster.Node {
	a.t.Helper()
	n := a.cluster.Broker(a.t, a.nextSerial())
	a.brokers = append(a.brokers, n)
	return n
}

// needLink skips a check that cuts a node off, if the backend makes no connections.
func (a *attempt) needLink(n *testcluster.Node) {
	a.t.Helper()
	if n.Link.Used() {
		return
	}
	othersConnect := slices.ContainsFunc(a.cluster.Controllers, func(n *testcluster.Node) bool { return n.Link.Used() })
	storeListens := a.cluster.Members() > 0 && len(a.cluster.Config.Members[0].Ports) > 0
	if othersConnect || storeListens {
		a.t.Fatalf("the store is reached over TCP, but node %d has made no connection through Node.Dial", n.ID)
	}
	a.cleanUp()
	a.t.Skip("nodes make no connections, so there are none to cut")
}

func (a *attempt) await(done <-chan struct{}, what string) {
	a.t.Helper()
	select {
	case <-done:
	case <-time.After(testcluster.Timeout):
		a.t.Fatalf("waited %v for %s", testcluster.Timeout, what)
	}
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// mustFail makes a call that cannot succeed, with a timeout that the call must heed, and returns its error.
func (a *attempt) mustFail(what string, timeout time.Duration, call func(context.Context) error) error {
	a.t.Helper()
	ctx, cancel := context.WithTimeout(a.ctx(), timeout)
	defer cancel()
	var err error
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		err = call(ctx)
	}()
	a.await(returned, what+" to return after its deadline")
	if err == nil {
		a.t.Fatalf("%s succeeded", what)
	}
	return err
}
