package topology

import "fmt"

const maxWarningsOfAKind = 5

// A warningList keeps only the first few warnings of each kind, so that a great many of one kind cannot hide another.
// Warnings are of one kind if they have the same format string.
type warningList struct{ kinds []*warningKind }

type warningKind struct {
	format  string
	kept    []string
	dropped int
}

// kind returns the warnings that have a format, and adds that kind if it is new.
func (w *warningList) kind(format string) *warningKind {
	for _, k := range w.kinds {
		if k.format == format {
			return k
		}
	}
	k := &warningKind{format: format}
	w.kinds = append(w.kinds, k)
	return k
}

func (w *warningList) add(line int, format string, args ...any) {
	k := w.kind(format)
	if len(k.kept) == maxWarningsOfAKind {
		k.dropped++
		return
	}
	k.kept = append(k.kept, linePrefix(line)+fmt.Sprintf(format, args...))
}

// addOnce is for what holds of a whole input, however many rows show it.
func (w *warningList) addOnce(line int, format string, args ...any) {
	if len(w.kind(format).kept) == 0 {
		w.add(line, format, args...)
	}
}

func (w *warningList) all() []string {
	var all []string
	for _, k := range w.kinds {
		all = append(all, k.kept...)
		if k.dropped > 0 {
			all[len(all)-1] += fmt.Sprintf(" (and %s more like this)", withCommas(k.dropped))
		}
	}
	return all
}
