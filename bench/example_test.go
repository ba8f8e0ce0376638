package bench_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/bench"
)

func ExampleRead() {
	results, err := bench.Read("testdata/format1/results.json")
	if err != nil {
		log.Fatal(err)
	}
	first := results.Trials[0]
	fmt.Printf("%d trials; the first is %s on %s:%s, verified: %v\n",
		len(results.Trials), first.Scenario, first.Backend, first.Mode, first.Verified)
	// Output: 48 trials; the first is shutdown on zk:classic, verified: true
}

// A program that calls Run must call kctl.Main instead when it is started with arguments, as its nodes are.
func ExampleRun() {
	results, dir, err := bench.Run(context.Background(), bench.Options{
		Drivers: []backend.Driver{raft.Driver()},
		Set:     map[string]string{"bench.scenarios": "failover", "bench.partitions": "100k"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("recovered in %.1f ms; the rest is in %s\n", results.Trials[0].Phases.Recovery(), dir)
}
