package report

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/clock"
)

// WritePlan renders what a run would do, as [Table], [Markdown] or [JSON].
func WritePlan(w io.Writer, f Format, plan *bench.Plan) error {
	switch f {
	case Table:
		return writeText(w, planDocument(plan).terminal())
	case Markdown:
		return writeText(w, planDocument(plan).markdown())
	case JSON:
		return writeJSON(w, plan)
	}
	return fmt.Errorf("a plan has no format %q; use one of %s", f, []Format{Table, Markdown, JSON})
}

func planDocument(plan *bench.Plan) document {
	if len(plan.Jobs) == 0 {
		return document{notes: []string{"There is nothing to run."}}
	}

	t := &table{
		title: plural(plan.Trials, "trial") + " on " + plural(len(plan.Jobs), "fresh cluster") + ", one at a time",
		rows:  [][]string{{"target", "partitions", "network", "timeout", "clusters", "trials", "time", "memory", "disk"}},
	}
	var scenarios []string
	for _, jobs := range jobsByRow(plan.Jobs) {
		t.rows = append(t.rows, planRow(jobs))
		scenarios = appendNew(scenarios, jobs[0].Scenarios...)
	}
	t.addText("Scenarios: " + clean(andList(scenarios)) + ".")
	if sizes := plan.Migration; sizes != nil {
		t.addText(fmt.Sprintf("The whole clusters have %d of the %s. %s",
			sizes.WholeBrokers, plural(sizes.Brokers, "broker"), limitText(*sizes)))
	}

	estimate := fmt.Sprintf("Estimate: about %s, and at most %s of memory and %s of disk.",
		roughSeconds(plan.EstimateS), byteSize(plan.MemoryBytes), byteSize(plan.DiskBytes))
	const method = "The time is a guess for two cores, which the run corrects as it goes. --budget fits it into less."
	return document{tables: []*table{t}, notes: []string{estimate, method}}
}

func limitText(sizes bench.Migration) string {
	return textIf(sizes.LimitedBy != "", "What keeps them smaller than the topology: "+clean(sizes.LimitedBy)+".")
}

// jobsByRow gathers the jobs that differ only in their round.
func jobsByRow(jobs []bench.PlannedJob) [][]bench.PlannedJob {
	var rows [][]bench.PlannedJob
	for _, j := range jobs {
		i := slices.IndexFunc(rows, func(row []bench.PlannedJob) bool {
			sameTimers := row[0].FailureTimeoutMS == j.FailureTimeoutMS && row[0].OwnTimers == j.OwnTimers
			sameConditions := row[0].RTTMS == j.RTTMS && sameTimers
			return row[0].Name == j.Name && row[0].Partitions == j.Partitions && sameConditions
		})
		if i < 0 {
			rows = append(rows, []bench.PlannedJob{j})
		} else {
			rows[i] = append(rows[i], j)
		}
	}
	return rows
}

func planRow(jobs []bench.PlannedJob) []string {
	trials := 0
	seconds := 0.0
	for _, j := range jobs {
		trials += j.Trials
		seconds += j.EstimateS
	}

	first := jobs[0]
	return []string{
		clean(first.Name),
		count(first.Partitions),
		commaList(clean(first.Network), ifSet(first.RTTMS, exactDuration)),
		exactDuration(first.FailureTimeoutMS) + textIf(first.OwnTimers, ", its own"),
		count(len(jobs)),
		count(trials),
		roughSeconds(seconds),
		byteSize(first.MemoryBytes),
		byteSize(first.DiskBytes),
	}
}

func roughSeconds(seconds float64) string {
	return clock.Roughly(time.Duration(seconds * float64(time.Second)))
}
