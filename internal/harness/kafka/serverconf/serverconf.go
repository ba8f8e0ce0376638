// Package serverconf says which properties real Kafka's servers get: their timers, and the user's own settings.
package serverconf

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/serverprops"
)

// A Conf is the properties that all the servers of one cluster share.
type Conf struct {
	Properties map[string]string
	Warnings   []string

	side serverprops.Side
	file serverprops.File
	// namedTimeout says that the failure timeout is the user's choice.
	namedTimeout bool
}

// newConf begins with the user's settings.
func newConf(cfg *config.Config, side serverprops.Side) Conf {
	c := Conf{side: side, file: cfg.Kafka.Files[side], namedTimeout: cfg.NamesTimeout(), Properties: map[string]string{}}
	maps.Copy(c.Properties, c.file.Taken)
	// The harness elects the preferred leaders itself, between the trials.
	c.Properties["auto.leader.rebalance.enable"] = "false"
	return c
}

// SetTimers puts in those that follow from a failure timeout, and warns of the user's that they replace.
func (c *Conf) SetTimers(timers map[string]string) {
	var replaced []string
	for _, key := range slices.Sorted(maps.Keys(timers)) {
		if given, ok := c.file.Taken[key]; ok && given != timers[key] {
			replaced = append(replaced, key)
		}
		c.Properties[key] = timers[key]
	}
	if len(replaced) > 0 && c.namedTimeout {
		warning := fmt.Sprintf("the failure timeout replaces %s of %s", strings.Join(replaced, ", "), c.file.Name)
		c.Warnings = append(c.Warnings, warning)
	}
}

// KeepLogsQuiet is for servers that are brokers to Kafka. It turns off what would add work of its own to a trial.
func (c *Conf) KeepLogsQuiet() {
	c.Properties["auto.create.topics.enable"] = "false"
	c.Properties["log.cleaner.enable"] = "false"
}

// BrokerTimeout is how long a dead broker goes unnoticed.
func (c Conf) BrokerTimeout() time.Duration {
	if c.side == serverprops.ZooKeeper {
		return serverprops.Duration(c.Properties, serverprops.ZooKeeperSession)
	}
	return serverprops.Duration(c.Properties, serverprops.BrokerSession)
}

// ControllerTimeout is how long a dead controller goes unnoticed.
func (c Conf) ControllerTimeout() time.Duration {
	if c.side == serverprops.ZooKeeper {
		return c.BrokerTimeout()
	}
	return serverprops.Duration(c.Properties, serverprops.FetchTimeout)
}

// OwnTimeout returns a side's BrokerTimeout under Kafka's own timers, and whether the user has a file for that side.
func OwnTimeout(cfg *config.Config, side serverprops.Side) (timeout time.Duration, hasFile bool) {
	_, hasFile = cfg.Kafka.Files[side]
	return newConf(cfg, side).BrokerTimeout(), hasFile
}

// Millis writes a duration as Kafka's settings have it.
func Millis(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
