package client

import (
	"fmt"
	"strconv"
)

// MajorityLeader returns the index of the server that leads, if a majority is serving.
//
// A server does not say whom it follows, and a leader that is cut off goes on calling itself one until syncLimit.
// Of two leaders, the one of the later epoch is therefore taken.
func MajorityLeader(statuses []Status) (int, error) {
	leader := -1
	followers := 0
	for i, status := range statuses {
		switch status.Mode() {
		case "leader", "standalone":
			if leader < 0 || status.epoch() > statuses[leader].epoch() {
				leader = i
			}
		case "follower":
			followers++
		}
	}
	if leader < 0 || followers+1 <= len(statuses)/2 {
		return 0, fmt.Errorf("no majority of the %d ZooKeeper members follows one leader", len(statuses))
	}
	return leader, nil
}

// epoch is the upper half of the server's last zxid.
func (s Status) epoch() uint64 {
	zxid, _ := strconv.ParseUint(s.field("Zxid"), 0, 64)
	return zxid >> 32
}
