package report

import (
	"math"
	"strings"

	"github.com/kctl/kctl/internal/stats"
)

// A bar on a terminal is solid up to the low end of its interval, and shaded from there to the high end.
const (
	barSolid = "█"
	barShade = "▒"
	barWidth = 24
)

// A barScale is logarithmic, since targets differ a hundredfold. All the tables of a report share one.
type barScale struct {
	// The bars begin at a power of ten of milliseconds, and the longest ends at another, which need not be whole.
	firstPower, lastPower float64
}

func newBarScale(cells []*cell) barScale {
	lowest := math.Inf(1)
	highest := shortestPlottedMS
	for _, c := range filter(cells, (*cell).hasFigures) {
		drawn := clipped(c.recovery)
		lowest = min(lowest, max(drawn.Low, shortestPlottedMS))
		highest = max(highest, drawn.High)
	}
	lowest = min(lowest, highest)

	first := math.Floor(math.Log10(lowest))
	return barScale{firstPower: first, lastPower: max(math.Log10(highest), first+1)}
}

// column returns how many columns a time fills.
func (s barScale) column(ms float64) int {
	share := (math.Log10(max(ms, shortestPlottedMS)) - s.firstPower) / (s.lastPower - s.firstPower)
	return min(max(int(math.Round(share*barWidth)), 0), barWidth)
}

// heading labels the powers of ten, or every second or third where they would touch.
// Each label begins where a bar of that time ends, so the last may reach past the longest bar.
func (s barScale) heading() string {
	for step := 1.0; ; step++ {
		if text, fits := s.labelEvery(step); fits {
			return text + spaces(max(barWidth-width(text), 0))
		}
	}
}

func (s barScale) labelEvery(step float64) (text string, fits bool) {
	for power := s.firstPower; power < s.lastPower; power += step {
		ms := math.Pow10(int(power))
		gap := s.column(ms) - width(text)
		if text != "" && gap < 1 {
			return "", false
		}
		text += spaces(gap) + tickLabel(ms)
	}
	return text, true
}

// bar is never empty, and an interval that is narrower than a column still shades one.
func (s barScale) bar(e stats.Estimate) string {
	length := max(s.column(e.High), 1)
	solid := min(s.column(e.Low), length-1)
	if e.Low == e.High {
		solid = length
	}
	padding := spaces(width(s.heading()) - length)
	return strings.Repeat(barSolid, solid) + strings.Repeat(barShade, length-solid) + padding
}
