package client

import (
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

func TestLeaderIsTheMemberThatAMajorityFollows(t *testing.T) {
	follows := func(member, leader uint64) *pb.StatusResponse {
		return &pb.StatusResponse{Header: &pb.ResponseHeader{MemberId: member}, Leader: leader}
	}
	const none = -1
	for name, test := range map[string]struct {
		statuses []*pb.StatusResponse
		want     int
	}{
		"a member is paused":          {[]*pb.StatusResponse{nil, follows(2, 3), follows(3, 3)}, 2},
		"a member is cut off":         {[]*pb.StatusResponse{follows(1, 0), follows(2, 2), follows(3, 2)}, 1},
		"the old leader is cut off":   {[]*pb.StatusResponse{follows(1, 1), follows(2, 3), follows(3, 3)}, 2},
		"the leader is paused":        {[]*pb.StatusResponse{nil, follows(2, 1), follows(3, 1)}, none},
		"the others hold an election": {[]*pb.StatusResponse{follows(1, 1), follows(2, 0), follows(3, 0)}, none},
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
