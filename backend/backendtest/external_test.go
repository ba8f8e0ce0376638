package backendtest_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/backendtest"
	"github.com/kctl/kctl/internal/testing/memstore"
)

func TestExternalStoreGetsItsOptionsAndIsLeftClean(t *testing.T) {
	d := &external{hasData: map[string]bool{}}
	backendtest.Run(t, d,
		backendtest.WithOptions(backend.Options{"address": "mine"}),
		backendtest.WithFailureTimeout(50*time.Millisecond),
	)

	if len(d.hasData) == 0 {
		t.Error("the suite took no place in the store")
	}
	for id, remains := range d.hasData {
		if remains {
			t.Errorf("cluster %s was not erased", id)
		}
	}
}

// external is the in-memory backend as a store of the user's own.
type external struct {
	memstore.Driver
	hasData map[string]bool // by cluster id; true after Ready, and false after Erase
}

func (d *external) Describe() backend.Description {
	desc := d.Driver.Describe()
	desc.Options = []backend.Option{{Key: "address"}, {Key: "prefix", Default: "kctl"}}
	return desc
}

func (d *external) Configure(c backend.Config) (backend.Store, error) {
	if c.Options["address"] != "mine" || c.Options["prefix"] != "kctl" {
		return nil, fmt.Errorf("got %+v, want the given address and the default prefix", c)
	}
	if !c.Scratch || len(c.Members) > 0 {
		return nil, fmt.Errorf("got %+v, want a scratch cluster with no members", c)
	}
	c.Dir = "" // Without a directory, the in-memory store gives each cluster a place of its own.
	store, err := d.Driver.Configure(c)
	return externalStore{Store: store, driver: d, id: c.ClusterID}, err
}

type externalStore struct {
	backend.Store
	driver *external
	id     string
}

func (s externalStore) Report() backend.Report { return backend.Report{External: true} }

func (s externalStore) Ready(ctx context.Context) error {
	s.driver.hasData[s.id] = true
	return s.Store.Ready(ctx)
}

func (s externalStore) Erase(context.Context) error {
	s.driver.hasData[s.id] = false
	return nil
}
