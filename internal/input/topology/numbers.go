package topology

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// parseNumber reads a non-negative int32. An error calls the number by name.
func parseNumber(name, text string) (int32, error) {
	text = strings.TrimSpace(text)
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s: %.40q is not a whole number from 0 to %d", name, text, math.MaxInt32)
	}
	return int32(n), nil
}

// parseIDs appends a list such as "1,2", "1, 2", "[1,2]", "(1,2)" or "[1 2]" to ids.
func parseIDs(ids []int32, name, text string) ([]int32, error) {
	text = strings.TrimSpace(text)
	if isBracketed(text) {
		text = strings.TrimSpace(text[1 : len(text)-1])
		if !strings.Contains(text, ",") {
			text = strings.Join(strings.Fields(text), ",")
		}
	}
	if meansNothing(text) {
		return ids, nil
	}

	for part := range strings.SplitSeq(text, ",") {
		id, err := parseNumber(name, part)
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

// meansNothing reports whether text is one of the ways in which tools say "nothing".
func meansNothing(text string) bool {
	// Most texts are numbers, which are spared the change of case.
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
	text = strings.TrimSpace(text)
	if meansNothing(text) || text == "-1" {
		return true, nil
	}
	_, err := parseNumber("leader", text)
	return false, err
}

// startsWithID reports whether text starts with a number, or with a list of numbers.
func startsWithID(text string) bool { return startsWithDigit(strings.TrimLeft(text, "[( ")) }

// leadingList returns the list of numbers that text starts with, without a remark or whatever else follows a space.
// Text that touches the list stays, so that parseIDs refuses it.
func leadingList(text string) string {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "[") && !startsWithID(text) {
		return ""
	}
	for i := 1; i < len(text); i++ {
		if text[i] != ' ' || !canEndList(text[i-1]) {
			continue
		}
		next := strings.TrimLeft(text[i:], " ")[0]
		listGoesOn := next == ',' || canEndList(next)
		if !listGoesOn {
			return text[:i]
		}
	}
	return text
}

func canEndList(b byte) bool { return isDigit(rune(b)) || b == ']' || b == ')' }
