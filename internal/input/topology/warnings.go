package topology

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
)

const warningsOfAKind = 5

// warnings keeps the first few of each kind, so that a flood of one cannot hide another.
type warnings struct{ kinds []*warningKind }

type warningKind struct {
	format string
	shown  []string
	more   int
}

func (w *warnings) kind(format string) *warningKind {
	i := slices.IndexFunc(w.kinds, func(k *warningKind) bool { return k.format == format })
	if i < 0 {
		i, w.kinds = len(w.kinds), append(w.kinds, &warningKind{format: format})
	}
	return w.kinds[i]
}

func (w *warnings) warn(line int, format string, args ...any) {
	if k := w.kind(format); len(k.shown) < warningsOfAKind {
		k.shown = append(k.shown, atLine(line)+fmt.Sprintf(format, args...))
	} else {
		k.more++
	}
}

// warnOnce is for what holds of a whole input, however many rows show it.
func (w *warnings) warnOnce(line int, format string, args ...any) {
	if len(w.kind(format).shown) == 0 {
		w.warn(line, format, args...)
	}
}

func (w *warnings) allWarnings() []string {
	var out []string
	for _, k := range w.kinds {
		out = append(out, k.shown...)
		if k.more > 0 {
			out[len(out)-1] += fmt.Sprintf(" (and %s more like this)", commas(k.more))
		}
	}
	return out
}

func commas(n int) string { return humanize.Comma(int64(n)) }

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return commas(n) + " " + noun + "s"
}
