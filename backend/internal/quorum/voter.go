package quorum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/wait"
)

// A Voter is one controller's member of the quorum.
type Voter struct {
	Settings    *Settings
	Node        backend.Node
	Dir         string // the voter's own directory, within the node's
	Network     *Network
	Admission   *Admission
	LogIdentity *LogIdentity
	Log         Log
	// Lifetime ends when the voter is closed or fails, and its cause says which.
	Lifetime context.Context
	// Changed is raised when the log's role or id changes, or any of the fields under mu.
	Changed wait.Signal

	peers  []*peer // the other voters
	server *grpc.Server
	cancel context.CancelCauseFunc
	wg     sync.WaitGroup
	// electionLock is held while this voter starts an election or transfers its leadership.
	// It is a channel so that a wait for it can be given up.
	electionLock chan struct{}

	mu          sync.Mutex
	term        *Term // nil unless this node is the controller
	campaigning bool
	usedEpoch   uint64 // the last epoch that was given to a Campaign or given up
}

func openVoter(s *Settings, n backend.Node, peers []*peer, protocol Protocol) (*Voter, error) {
	self, ok := s.controller(n.ID)
	if !ok {
		return nil, fmt.Errorf("node %d is not one of the %s controllers", n.ID, s.Name)
	}
	if err := s.prepareVoterDir(n, protocol); err != nil {
		return nil, err
	}
	admission, err := openAdmission(s, s.voterDir(n))
	if err != nil {
		return nil, err
	}

	v := &Voter{
		Settings:     s,
		Node:         n,
		Dir:          s.voterDir(n),
		Network:      NewNetwork(s, n),
		Admission:    admission,
		peers:        slices.DeleteFunc(slices.Clone(peers), func(p *peer) bool { return p.id == n.ID }),
		electionLock: make(chan struct{}, 1),
	}
	v.Lifetime, v.cancel = context.WithCancelCause(context.Background())
	if err := v.start(protocol, cmp.Or(self.Listen, self.Addr)); err != nil {
		return nil, errors.Join(err, v.release())
	}
	return v, nil
}

// start opens the log, listens at addr, and starts the voter's goroutines.
func (v *Voter) start(protocol Protocol, addr string) error {
	grpcListener := v.Network.Listener(ServiceGRPC)
	var err error
	v.Log, err = protocol.Open(v)
	if err != nil {
		return err
	}
	if len(v.peers) == 0 {
		// A lone voter has nobody to wait for, so its admission is decided at once.
		if err := v.tryAdmission(); err != nil {
			return err
		}
	}
	if err := v.Network.listen(addr); err != nil {
		return err
	}

	v.server = newServer(v)
	v.Spawn(func() { _ = v.server.Serve(grpcListener) }) // Serve returns only when release stops the server.
	if !v.Admission.State().Admitted {
		v.Spawn(v.seekAdmission)
	}
	v.Spawn(v.endLostTerms)
	v.Spawn(v.transferIdleLeadership)
	return context.Cause(v.Lifetime)
}

// OpenLogIdentity sets v.LogIdentity. Its arguments are those of [NewLogIdentity].
func (v *Voter) OpenLogIdentity(stored []byte, store func([]byte) error) error {
	identity, err := NewLogIdentity(stored, store, v.Changed.Raise)
	v.LogIdentity = identity
	return err
}

// Stop takes the voter out of the quorum for good. Once it returns, the voter sends nothing.
func (v *Voter) Stop(cause error) {
	cause = v.Settings.withRemedy(cause, v.Dir)
	v.mu.Lock()
	wasRunning := v.Lifetime.Err() == nil
	v.cancel(cause)
	v.mu.Unlock()

	v.Network.closeSockets()
	if wasRunning && !errors.Is(cause, errClosed) {
		v.Node.Log.Error("the "+v.Settings.Name+" voter has stopped", "err", cause)
	}
}

// Spawn runs f in a goroutine that is waited for before the log is closed.
// If the voter has stopped, it does not run f and returns false.
func (v *Voter) Spawn(f func()) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.Lifetime.Err() != nil {
		return false
	}
	v.wg.Go(f)
	return true
}

// close resigns the voter's term, if it has one, and releases the voter.
func (v *Voter) close() error {
	if t := v.currentTerm(); t != nil {
		ctx, cancel := context.WithTimeout(v.Lifetime, v.Settings.closeTimeout())
		defer cancel()
		_ = t.Resign(ctx) // If the transfer fails, the other voters hold an election.
	}
	return v.release()
}

// release stops the voter, waits for its goroutines, and closes the log and then the network.
func (v *Voter) release() error {
	v.Stop(errClosed)
	if v.server != nil {
		v.server.Stop()
	}
	v.wg.Wait()

	err := v.Log.Close()
	v.Network.Close()
	return err
}
