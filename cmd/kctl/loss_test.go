package main

import (
	"testing"

	"github.com/kctl/kctl/internal/testing/need"
)

func TestLostAndDamagedMembers(t *testing.T) {
	for _, store := range []struct {
		name string
		slow bool
		// membersPrefix is how the path of each member's directory starts, and files is the data's directory within it.
		membersPrefix string
		files         string
		secondMember  string
	}{
		{name: "raft", membersPrefix: ".kctl/data/node-900", files: "raft", secondMember: "9002"},
		{name: "kraft", membersPrefix: ".kctl/data/node-900", files: "kraft", secondMember: "9002"},
		{name: "etcd", slow: true, membersPrefix: ".kctl/data/store-", files: "data", secondMember: "store-2"},
		{name: "zk", slow: true, membersPrefix: ".kctl/data/store-", files: "data", secondMember: "store-2"},
	} {
		t.Run(store.name, func(t *testing.T) {
			if store.slow {
				need.Slow(t)
			}
			need.Backend(t, store.name)
			runScripts(t, "testdata/loss/members",
				"KCTL_BACKEND="+store.name,
				"MEMBERS="+store.membersPrefix,
				"FILES="+store.files,
				"SECOND="+store.secondMember,
			)
		})
	}
}

func TestLostVoters(t *testing.T) {
	need.Slow(t)
	for _, name := range []string{"raft", "kraft"} {
		t.Run(name, func(t *testing.T) {
			runScripts(t, "testdata/loss/voters", "KCTL_BACKEND="+name)
		})
	}
}

func TestDamagedKRaftLogs(t *testing.T) {
	runScripts(t, "testdata/loss/kraft", "KCTL_BACKEND=kraft")
}

func TestEmptiedMembersOfPostgreSQLAndNATS(t *testing.T) {
	need.Slow(t)
	for _, name := range []string{"postgres", "nats"} {
		t.Run(name, func(t *testing.T) {
			need.Backend(t, name)
			runScripts(t, "testdata/loss/"+name)
		})
	}
}
