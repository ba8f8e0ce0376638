package topology

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// parseNumber reads a non-negative int32.
func parseNumber(what, text string) (int32, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s: %.40q is not a whole number from 0 to %d", what, strings.TrimSpace(text), math.MaxInt32)
	}
	return int32(n), nil
}

// parseIDs appends a list such as "1,2", "1, 2", "[1,2]", "(1,2)" or "[1 2]" to ids.
func parseIDs(ids []int32, what, text string) ([]int32, error) {
	text = strings.TrimSpace(text)
	if isBracketed(text) {
		text = strings.TrimSpace(text[1 : len(text)-1])
		if !strings.Contains(text, ",") {
			text = strings.Join(strings.Fields(text), ",")
		}
	}
	if isAbsent(text) {
		return ids, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		id, err := parseNumber(what, part)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func isBracketed(text string) bool {
	square := strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]")
	round := strings.HasPrefix(text, "(") && strings.HasSuffix(text, ")")
	return square || round
}

// isAbsent reports whether text is one of the ways in which tools say "nothing".
func isAbsent(text string) bool {
	if startsWithDigit(text) {
		return false
	}
	switch strings.ToLower(text) {
	case "", "-", "none", "<none>", "n/a", "null":
		return true
	}
	return false
}

// parseLeaderless reports whether a leader field says that there is none.
func parseLeaderless(text string) (bool, error) {
	if text = strings.TrimSpace(text); isAbsent(text) || text == "-1" {
		return true, nil
	}
	_, err := parseNumber("leader", text)
	return false, err
}

// leadingList cuts off what follows the list of numbers that text starts with, such as a remark.
// What touches the list stays, for parseIDs to refuse.
func leadingList(text string) string {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "[") && !startsWithID(text) {
		return ""
	}
	for i := 1; i < len(text); i++ {
		if text[i] == ' ' && strings.IndexByte("0123456789])", text[i-1]) >= 0 {
			rest := strings.TrimLeft(text[i:], " ")
			if strings.IndexByte("0123456789,])", rest[0]) < 0 {
				return text[:i]
			}
		}
	}
	return text
}
