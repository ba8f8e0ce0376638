// Package measure turns the record of a trial into figures.
package measure

import "strings"

// The lanes of a trial's timeline.
const (
	LaneOldController = "old controller"
	LaneStore         = "store"
	LaneController    = "controller"
	LaneBrokers       = "brokers"
	LaneClient        = "client"
)

// IsUnplanned says whether a trial's flag is that of an unplanned election or expiry.
func IsUnplanned(flag string) bool { return strings.HasPrefix(flag, "unplanned ") }
