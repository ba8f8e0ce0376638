package report_test

import (
	"fmt"
	"log"
	"os"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/bench/report"
)

func ExampleWrite() {
	run, err := bench.Read("testdata/minimal.json")
	if err != nil {
		log.Fatal(err)
	}
	if err := report.Write(os.Stdout, report.Table, run); err != nil {
		log.Fatal(err)
	}
	// Output:
	// failover: 10,000 partitions, 5 brokers
	// target      recovery    ▒ range  100ms                     with detection
	// zk:batched     330ms  one trial  ████████████                       1.23s
	// Result: zk:batched recovers in 330ms; no other target has figures.
	//
	// Medians of 1 trial on one cluster. That is too little to compare targets, which takes 3 rounds.
	//   Network: loopback, with no delay added. Bars are on a log scale.
	// Every row is kctl's own controller, not Kafka's; the targets kafka and kafka:zk are Kafka's. Left
	//   out: message data and log recovery. More: --verbose.
}

func ExampleComparison_Slower() {
	run, err := bench.Read("testdata/minimal.json")
	if err != nil {
		log.Fatal(err)
	}
	slower, unjudged := report.Compare(run, run).Slower(0.2)
	fmt.Println("passed:", len(slower) == 0 && len(unjudged) == 0)
	fmt.Println(unjudged[0])
	// Output:
	// passed: false
	// failover on zk:batched at 10,000 partitions: 1 old and 1 new rounds are too few; use --trials 4 --rounds 4
}
