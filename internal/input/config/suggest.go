package config

import (
	"fmt"
	"strings"
)

// Suggest returns `; did you mean "x"?` for the choice nearest to word, or "" if none is near.
func Suggest(word string, choices []string) string {
	best := nearest(word, choices)
	if best == "" {
		return ""
	}
	return didYouMean(best)
}

// Hint suggests the nearest choice, or else lists them all.
func Hint(word string, choices []string) string {
	if len(choices) == 0 {
		return ""
	}
	if suggestion := Suggest(word, choices); suggestion != "" {
		return suggestion
	}
	return "; choose from " + strings.Join(choices, ", ")
}

func didYouMean(choice string) string {
	return fmt.Sprintf("; did you mean %q?", choice)
}

// nearest returns the choice that word is most likely meant to be, or "" if none is near.
func nearest(word string, choices []string) string {
	word = strings.ToLower(word)
	if choice := nearestByTypos(word, choices); choice != "" {
		return choice
	}

	// The word may be part of a choice, as "trials" is, or a choice written out, as "directory" is.
	const shortest = 3
	for _, choice := range choices {
		if len(word) < shortest || len(choice) < shortest {
			continue
		}
		if strings.Contains(choice, word) || strings.HasPrefix(word, choice) {
			return choice
		}
	}
	return ""
}

// nearestByTypos returns the choice that is fewest typos away, allowing about one for every three letters.
func nearestByTypos(word string, choices []string) string {
	allowed := max(1, (len(word)+1)/3)
	best := ""
	fewest := allowed + 1
	for _, choice := range choices {
		typos := distance(word, strings.ToLower(choice))
		if typos < fewest {
			best = choice
			fewest = typos
		}
	}
	return best
}

// distance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	// Cell j of row i is the distance from a[:i] to b[:j]. A row depends only on the two before it.
	twoBack := make([]int, len(b)+1)
	previous := make([]int, len(b)+1)
	current := make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}

	for i := range len(a) {
		current[0] = i + 1
		for j := range len(b) {
			byReplacing := previous[j]
			if a[i] != b[j] {
				byReplacing++
			}
			byDeleting := previous[j+1] + 1
			byInserting := current[j] + 1
			current[j+1] = min(byReplacing, byDeleting, byInserting)

			swapped := i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j]
			if swapped {
				current[j+1] = min(current[j+1], twoBack[j-1]+1)
			}
		}
		twoBack, previous, current = previous, current, twoBack
	}
	return previous[len(b)]
}
