package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// A Share is from 0 to 1, and is written as a percentage.
type Share float64

func (s Share) String() string { return humanize.Ftoa(100*float64(s)) + "%" }

// ParseShare reads a percentage.
func ParseShare(text string) (Share, error) {
	number, hasSign := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	inRange := percent >= 0 && percent <= 100
	// Without the sign, 1 could mean 1% or everything.
	ambiguous := !hasSign && percent != 0
	if err != nil || !inRange || ambiguous {
		return 0, fmt.Errorf("%q is not a percentage, such as 1%% or 0.1%%", text)
	}
	return Share(percent / 100), nil
}

// A Rate is in bits a second.
type Rate int64

func (r Rate) String() string {
	return strings.ReplaceAll(humanize.SI(float64(r), "bit/s"), " ", "")
}

var (
	// rateForm takes no unit that could mean bytes.
	rateForm     = regexp.MustCompile(`^(\d{1,9}(?:\.\d{1,6})?) ?([kmg]?)(?:bit|bit/s|bits/s|bps)$`)
	ratePrefixes = map[string]float64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9}
)

func parseRate(text string) (Rate, error) {
	trimmed := strings.TrimSpace(text)
	if trimmed == "0" {
		return 0, nil
	}
	match := rateForm.FindStringSubmatch(strings.ToLower(trimmed))
	meansBytes := strings.HasSuffix(trimmed, "Bps")
	if match == nil || meansBytes {
		return 0, fmt.Errorf("%q is not a rate in bits, such as 100Mbit or 1Gbit", text)
	}
	number, err := strconv.ParseFloat(match[1], 64)
	if err != nil {
		return 0, err
	}
	return Rate(number * ratePrefixes[match[2]]), nil
}
