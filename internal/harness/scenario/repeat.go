package scenario

import (
	"fmt"
	"reflect"

	"github.com/kctl/kctl/internal/input/config"
)

const (
	// maxWrittenSteps is the limit of a file, and maxSteps the limit once its repeats are written out.
	maxWrittenSteps = 100
	maxSteps        = 1000
)

// A fileStep is an item of a file's steps: a step, or some steps that are repeated.
type fileStep struct {
	Step
	Repeat int        `key:"repeat"`
	Steps  []fileStep `key:"steps"`
}

func (f fileStep) isRepeat() bool { return f.Repeat != 0 || f.Steps != nil }

// A placedStep knows where in its file it stands, as in "steps[2].steps[0]".
type placedStep struct {
	Step
	key string
}

// writeOut returns a file's steps in the order in which they are played.
func writeOut(doc *config.Document, items []fileStep) ([]placedStep, error) {
	written := 0
	for _, item := range items {
		written += max(len(item.Steps), 1)
	}
	if written > maxWrittenSteps {
		return nil, doc.Errorf("steps", "there are %d steps, more than the limit of %d", written, maxWrittenSteps)
	}

	var steps []placedStep
	for i, item := range items {
		key := fmt.Sprintf("steps[%d]", i)
		if !item.isRepeat() {
			steps = append(steps, placedStep{Step: item.Step, key: key})
		} else {
			if m := item.checkRepeat(); m != nil {
				return nil, doc.Errorf(key+"."+m.key, "%s", m.problem)
			}
			steps = append(steps, item.repeated(key)...)
		}
		if len(steps) > maxSteps {
			return nil, doc.Errorf(key, "with its repeats the file has more than the limit of %d steps", maxSteps)
		}
	}
	return steps, nil
}

func (f fileStep) checkRepeat() *mistake {
	switch {
	case f.Repeat < 1 || f.Repeat > maxSteps:
		return &mistake{"repeat", fmt.Sprintf("steps within a step need a repeat from 1 to %d", maxSteps)}
	case len(f.Steps) == 0:
		return &mistake{"repeat", "a repeat needs steps"}
	case !reflect.ValueOf(f.Step).IsZero():
		return &mistake{"repeat", "a repeat has only steps beside it; put the other keys into one of those"}
	}
	for i, inner := range f.Steps {
		if inner.isRepeat() {
			return &mistake{fmt.Sprintf("steps[%d]", i), "a repeat cannot hold another"}
		}
	}
	return nil
}

func (f fileStep) repeated(key string) []placedStep {
	var steps []placedStep
	for range f.Repeat {
		for i, inner := range f.Steps {
			steps = append(steps, placedStep{Step: inner.Step, key: fmt.Sprintf("%s.steps[%d]", key, i)})
		}
	}
	return steps
}
