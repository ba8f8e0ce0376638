// Package raft is the backend in which the controllers are themselves a quorum, on hashicorp/raft.
//
// The raft term is the controller epoch, standbys apply the log as it commits, and brokers stay
// outside the quorum: they watch the voters, and send heartbeats to the one that leads.
package raft

import (
	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum"
)

// Driver returns the raft backend.
func Driver() backend.Driver { return driver{} }

type driver struct{}

func (driver) Describe() backend.Description {
	return backend.Description{
		Name:     "raft",
		Title:    "hashicorp/raft",
		Liveness: backend.VoterLiveness,
		Default:  true,
		Modes:    []backend.Mode{{Name: quorum.Mode, Pull: true, ModelOf: backend.KafkaOnKRaft}},
		Options:  options(),
		Embedded: true,
	}
}

func (driver) Configure(c backend.Config) (backend.Store, error) {
	p, err := newProtocol(c)
	if err != nil {
		return nil, err
	}
	return quorum.NewStore(p.settings, p), nil
}
