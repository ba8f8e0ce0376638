package backend_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/testing/memstore"
)

// These are the calls that kctl makes on a backend in a failover. The driver, State and Batch
// here are the ones that kctl's own tests use.
func Example() {
	ctx := context.Background()
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	store, err := new(memstore.Driver).Configure(backend.Config{ClusterID: "example", Mode: "log"})
	check(err)

	first, err := store.Open(ctx, backend.Node{ID: 1, State: testcluster.NewState()})
	check(err)
	defer first.Close()
	// Node 1 becomes the controller, commits and resigns.
	old, err := first.Campaign(ctx)
	check(err)
	check(old.Load(ctx))
	at, err := old.Commit(ctx, testcluster.NewBatch(testcluster.Group{testcluster.Put("colour", "red")}))
	check(err)
	fmt.Println("node 1 committed at", at)
	check(old.Resign(ctx))

	state := testcluster.NewState()
	second, err := store.Open(ctx, backend.Node{ID: 2, State: state})
	check(err)
	defer second.Close()
	// Node 2 takes over, and loads what node 1 has committed.
	term, err := second.Campaign(ctx)
	check(err)
	check(term.Load(ctx))
	fmt.Printf("node 2 loaded %s in epoch %d\n", state.Data()["colour"], term.Epoch())

	// The store refuses a write from the old term.
	_, err = old.Commit(ctx, testcluster.NewBatch(testcluster.Group{testcluster.Put("colour", "blue")}))
	fmt.Println("node 1 is fenced:", errors.Is(err, backend.ErrFenced))
	check(term.Resign(ctx))
	// Output:
	// node 1 committed at 1:1
	// node 2 loaded red in epoch 2
	// node 1 is fenced: true
}

func ExampleOptions() {
	options := backend.Options{"endpoints": "a:1,b:2", "dial_timeout": "1500ms"}
	fmt.Println(options.List("endpoints"), options.Duration("dial_timeout"), options.Bool("unset"))
	// Output: [a:1 b:2] 1.5s false
}
