package kv

// This file has how the members of a local store are started, and asked for their leader.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/wait"
)

func (s *store) Processes() ([]backend.Process, error) {
	if !s.isLocal() {
		return nil, nil
	}
	member := Member{
		All:            s.config.Members,
		ClusterID:      s.config.ClusterID,
		Options:        backend.Options{},
		FailureTimeout: s.config.FailureTimeout,
		StoredBytes:    s.target.StoredBytes,
		SmallKeys:      s.target.SmallKeys,
		TLS:            s.config.MemberTLS,
		Established:    s.config.Established,
	}
	for _, option := range s.spec.Options {
		// A member's arguments are there for anyone to read.
		if option.Kind != backend.Secret {
			member.Options[option.Key] = s.config.Options[option.Key]
		}
	}

	var processes []backend.Process
	for index := range s.config.Members {
		member.Index = index
		arg, err := json.Marshal(member)
		if err != nil {
			return nil, err
		}
		processes = append(processes, backend.Process{Args: []string{string(arg)}})
	}
	return processes, nil
}

// Serve implements [backend.Server].
func (d driver) Serve(ctx context.Context, args []string, log *slog.Logger) error {
	errBadArguments := fmt.Errorf("these are no arguments for a member of %s; kctl starts members itself", d.spec.Title)
	if len(args) != 1 || d.spec.Local == nil {
		return errBadArguments
	}
	var m Member
	err := json.Unmarshal([]byte(args[0]), &m)
	if err != nil || m.Index < 0 || m.Index >= len(m.All) {
		return errBadArguments
	}
	if err := os.MkdirAll(m.Self().Dir, 0o700); err != nil {
		return err
	}
	return d.spec.Local.Serve(ctx, m, log)
}

func (s *store) Leader(ctx context.Context) (int, error) {
	if !s.isLocal() || len(s.config.Members) == 0 {
		return 0, errors.ErrUnsupported
	}
	var leader int
	err := wait.Until(ctx, 20*time.Millisecond, func() (err error) {
		followed := s.askMembers(ctx)
		leader, err = s.leaderOfMajority(followed)
		if err == nil && slices.ContainsFunc(followed, func(other int) bool { return other != leader }) {
			return fmt.Errorf("not every member follows member %d yet", leader+1)
		}
		return err
	})
	return leader, err
}

// MajorityLeader implements [backend.MajorityReader].
func (s *store) MajorityLeader(ctx context.Context) (int, error) {
	if !s.isLocal() {
		return 0, errors.ErrUnsupported
	}
	return s.leaderOfMajority(s.askMembers(ctx))
}

// askMembers returns whom each member that answers within a second follows.
func (s *store) askMembers(ctx context.Context) []int {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var mu sync.Mutex
	var followed []int
	var asking sync.WaitGroup
	for index := range s.config.Members {
		asking.Go(func() {
			_ = s.withTarget(ctx, index, func(ctx context.Context, t Target) error {
				leader, err := s.spec.Local.Follows(ctx, t)
				mu.Lock()
				defer mu.Unlock()
				if err == nil {
					followed = append(followed, leader)
				}
				return err
			})
		})
	}
	asking.Wait()
	return followed
}

func (s *store) leaderOfMajority(followed []int) (int, error) {
	followers := map[int]int{}
	for _, leader := range followed {
		followers[leader]++
		if leader != NoLeader && 2*followers[leader] > len(s.config.Members) {
			return leader, nil
		}
	}
	return 0, fmt.Errorf("no majority of the members of %s follows one leader", s.spec.Title)
}
