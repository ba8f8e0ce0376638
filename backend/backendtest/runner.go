package backendtest

import (
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

// maxAttempts is how often a check is begun before the suite gives up on it.
const maxAttempts = 3

// A check tests one promise of the contract.
type check struct {
	name string
	run  func(*attempt)
}

// A runner runs checks on one cluster, which it replaces only after a check has failed or been abandoned.
type runner struct {
	driver  backend.Driver
	mode    backend.Mode
	config  testcluster.Config
	cluster *testcluster.Cluster // nil until a check needs it
	model   *model
}

// A model is what a cluster must hold, given what the checks so far have done to it.
type model struct {
	data       testcluster.Data // the result of every acknowledged commit
	position   backend.Position // of the last such commit
	epoch      int64            // the highest so far
	lastSerial int32            // the last number that was used for a key or an id
}

// runChecks runs each check as a subtest.
func runChecks(t *testing.T, d backend.Driver, mode backend.Mode, config testcluster.Config, checks ...check) {
	r := &runner{driver: d, mode: mode, config: config}
	defer r.closeCluster(t)
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) { r.run(t, c) })
	}
}

func (r *runner) run(t *testing.T, c check) {
	defer func() {
		if t.Failed() {
			r.closeCluster(t)
		}
	}()
	for n := 1; ; n++ {
		err := r.newAttempt(t).run(c.run)
		if err == nil || t.Failed() {
			return
		}
		if n == maxAttempts {
			t.Fatalf("in each of %d attempts something failed with no fault injected; the last time, %v", n, err)
		}
		t.Logf("beginning again, since with no fault injected %v", err)
		r.closeCluster(t)
	}
}

func (r *runner) newAttempt(t *testing.T) *attempt {
	if r.cluster == nil {
		r.cluster = testcluster.Launch(t, r.driver, r.config)
		r.model = &model{data: testcluster.Data{}}
	}
	return &attempt{t: t, driver: r.driver, mode: r.mode, cluster: r.cluster, model: r.model}
}

func (r *runner) closeCluster(t *testing.T) {
	if r.cluster != nil {
		r.cluster.Close(t)
		r.cluster = nil
	}
}
