package client

import "testing"

func TestLeaderIsTheServerThatAMajorityFollows(t *testing.T) {
	oldLeader := Status{text: "Zxid: 0x1000000ff\nMode: leader\n"}
	leader := Status{text: "Zxid: 0x200000000\nMode: leader\n"}
	follower := Status{text: "Zxid: 0x1000000ff\nMode: follower\n"}
	looking := Status{text: "This ZooKeeper instance is not currently serving requests\n"}
	paused := Status{}

	const none = -1
	for name, test := range map[string]struct {
		statuses []Status
		want     int
	}{
		"a member is paused":          {[]Status{paused, follower, leader}, 2},
		"a member is cut off":         {[]Status{looking, leader, follower}, 1},
		"the old leader is cut off":   {[]Status{oldLeader, leader, follower}, 1},
		"the leader is paused":        {[]Status{paused, follower, follower}, none},
		"the others hold an election": {[]Status{oldLeader, looking, looking}, none},
	} {
		got, err := MajorityLeader(test.statuses)
		if err != nil {
			got = none
		}
		if got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}
