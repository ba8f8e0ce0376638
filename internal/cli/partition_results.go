package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/kctl/kctl/internal/core/api"
)

// partitionResults sums up a request on many partitions, each of which succeeds or fails by itself.
type partitionResults struct {
	Succeeded int                `json:"succeeded"`
	Refused   []partitionRefusal `json:"refused"`
}

type partitionRefusal struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Error     string `json:"error"`
	Message   string `json:"message,omitempty"`
}

func (r *partitionResults) add(topic string, index int32, result *api.Result) {
	if result.GetCode() == 0 {
		r.Succeeded++
		return
	}
	r.Refused = append(r.Refused, partitionRefusal{
		Topic:     topic,
		Partition: index,
		Error:     api.CodeName(result.Code),
		Message:   result.Message,
	})
}

// resultWording has a command's sentences about its results.
type resultWording struct {
	succeeded   string // a format, which gets text such as "3 partitions"
	nothingToDo string
}

// write prints the results, and returns an error if any partition was refused.
func (r *partitionResults) write(w io.Writer, format *choice, wording resultWording) error {
	var err error
	switch {
	case format.json():
		// Without refusals the list is shown as [], not as null.
		refused := append([]partitionRefusal{}, r.Refused...)
		err = writeJSON(w, partitionResults{Succeeded: r.Succeeded, Refused: refused})
	case r.Succeeded > 0:
		_, err = fmt.Fprintf(w, wording.succeeded+"\n", plural(r.Succeeded, "partition"))
	case len(r.Refused) == 0:
		_, err = fmt.Fprintln(w, wording.nothingToDo)
	}

	if len(r.Refused) > 0 {
		return r.refusalsAsError()
	}
	return err
}

func (r *partitionResults) refusalsAsError() error {
	const mostShown = 20
	lines := []string{"refused for " + plural(len(r.Refused), "partition") + ":"}
	for _, p := range r.Refused[:min(mostShown, len(r.Refused))] {
		line := fmt.Sprintf("  %s/%d: %s %s", p.Topic, p.Partition, p.Error, p.Message)
		lines = append(lines, strings.TrimRight(line, " "))
	}
	if len(r.Refused) > mostShown {
		lines = append(lines, "  and more, which --format json lists")
	}
	return errors.New(strings.Join(lines, "\n"))
}
