// Package topicname has Kafka's rules for the names of topics.
package topicname

import (
	"fmt"
	"strings"
)

// MaxLength is the length of the longest name.
const MaxLength = 249

// Reserved is a valid name, but no topic may be created with it.
const Reserved = "__cluster_metadata"

// Check says why no topic could have this name, or returns nil.
func Check(name string) error {
	if !valid(name) {
		return fmt.Errorf("%.300q is not a topic name, which has 1 to %d ASCII letters, digits, '.', '_' and '-', "+
			"and is not one or two dots", name, MaxLength)
	}
	return nil
}

func valid(name string) bool {
	if name == "" || name == "." || name == ".." || len(name) > MaxLength {
		return false
	}
	for _, r := range name {
		letter := (r >= 'a' && r <= 'z') || (r >= 'A' && r <= 'Z')
		digit := r >= '0' && r <= '9'
		if !letter && !digit && !strings.ContainsRune("._-", r) {
			return false
		}
	}
	return true
}

// Fold is equal for two names that Kafka does not allow side by side.
func Fold(name string) string { return strings.ReplaceAll(name, ".", "_") }
