package topology

import (
	"fmt"

	"github.com/kctl/kctl/internal/core/topicname"
)

// checkName refuses a topic name that Kafka would refuse to create.
func checkName(name string) error {
	if name == topicname.Reserved {
		return fmt.Errorf("the topic name %s is reserved; remove its rows", name)
	}
	return topicname.Check(name)
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
func isDigit(r rune) bool  { return '0' <= r && r <= '9' }
