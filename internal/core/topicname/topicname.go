// Package topicname has Kafka's rules for the names of topics.
package topicname

import (
	"fmt"
	"strings"
)

// MaxLength is that of the longest name.
const MaxLength = 249

// Reserved is valid, but no topic may be created with it.
const Reserved = "__cluster_metadata"

// Check says why no topic could have this name.
func Check(name string) error {
	if name == "" || name == "." || name == ".." || len(name) > MaxLength || strings.ContainsFunc(name, illegal) {
		return fmt.Errorf("%.300q is not a topic name, which has 1 to %d ASCII letters, digits, '.', '_' and '-', and is not one or two dots", name, MaxLength)
	}
	return nil
}

func illegal(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
}

// Fold is equal for two names that Kafka does not allow side by side.
func Fold(name string) string { return strings.ReplaceAll(name, ".", "_") }
