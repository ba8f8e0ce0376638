// Package shell writes words so that a user can paste them into a POSIX shell.
package shell

import (
	"regexp"
	"strings"
)

var safe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Quote leaves a word as it is unless the shell would read something into it.
func Quote(word string) string {
	if safe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
