package report

import (
	"math"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kctl/kctl/internal/stats"
)

// threeDigits rounds to three significant digits, but keeps the whole part and at most two decimals.
func threeDigits(v float64) string {
	switch {
	case v >= 99.95:
		return strconv.FormatFloat(v, 'f', 0, 64)
	case v >= 9.995:
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return strconv.FormatFloat(v, 'f', 2, 64)
}

func threeDigitsRange(low, high float64) string { return threeDigits(low) + "-" + threeDigits(high) }

// factor is threeDigits for a ratio. A small ratio keeps two significant digits, so that it does not round to 0.
func factor(v float64) string {
	if v > 0 && v < 0.0995 {
		exponent := int(math.Floor(math.Log10(v)))
		return strconv.FormatFloat(v, 'f', 1-exponent, 64)
	}
	return threeDigits(v)
}

func factorRange(low, high float64) string { return factor(low) + "-" + factor(high) }

// inBestUnit returns milliseconds as a number of at most four characters, and its unit.
func inBestUnit(ms float64) (number, unit string) {
	switch {
	case ms < 999.5:
		return threeDigits(ms), "ms"
	case ms < 9_999_500:
		return threeDigits(ms / 1000), "s"
	}
	return threeDigits(ms / 3_600_000), "h"
}

// duration rounds a measured time.
func duration(ms float64) string {
	if ms == 0 {
		return "0"
	}
	number, unit := inBestUnit(ms)
	return number + unit
}

// durationRange writes the unit only once if both ends share it.
func durationRange(low, high float64) string {
	from, fromUnit := inBestUnit(low)
	to, toUnit := inBestUnit(high)
	if fromUnit == toUnit {
		fromUnit = ""
	}
	return from + fromUnit + "-" + to + toUnit
}

// A rangeFormat words the two ends of an interval.
type rangeFormat func(low, high float64) string

// widestInterval is the ratio of an interval's ends from which on it says nothing, and would not fit its column.
const widestInterval = 1e4

func intervalText(e stats.Estimate, format rangeFormat) string {
	if e.High > widestInterval*e.Low {
		return "too wide"
	}
	return format(e.Low, e.High)
}

// exactDuration writes a setting, which must not be rounded.
func exactDuration(ms float64) string { return time.Duration(ms * float64(time.Millisecond)).String() }

func byteSize(n int64) string     { return humanize.IBytes(uint64(max(n, 0))) }
func wholeBytes(v float64) string { return byteSize(int64(v)) }

func count(n int) string           { return humanize.Comma(int64(n)) }
func wholeNumber(v float64) string { return count(int(math.Round(v))) }

func wholeNumberRange(low, high float64) string { return wholeNumber(low) + "-" + wholeNumber(high) }

// shortCount writes a size as --partitions takes it.
func shortCount(n int) string {
	switch {
	case n >= 1_000_000:
		return humanize.FtoaWithDigits(float64(n)/1e6, 1) + "m"
	case n >= 1000:
		return humanize.FtoaWithDigits(float64(n)/1e3, 1) + "k"
	}
	return strconv.Itoa(n)
}
