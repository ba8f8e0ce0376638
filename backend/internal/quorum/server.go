package quorum

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum/wire"
)

// A voterServer answers the gRPC calls of observers and other voters. Only Survey waits for the log.
type voterServer struct {
	wire.UnimplementedVoterServer
	voter *Voter
}

// newServer sets no credentials, since the voter's Network has set up TLS on each connection.
func newServer(v *Voter) *grpc.Server {
	policy := keepalive.EnforcementPolicy{MinTime: keepaliveInterval / 2, PermitWithoutStream: true}
	server := grpc.NewServer(grpc.WaitForHandlers(true), grpc.KeepaliveEnforcementPolicy(policy))
	wire.RegisterVoterServer(server, voterServer{voter: v})
	return server
}

func (s voterServer) Watch(_ *wire.WatchRequest, stream grpc.ServerStreamingServer[wire.VoterStatus]) error {
	var sent *wire.VoterStatus
	for {
		changed := s.voter.Changed.Next()
		current := s.voter.status()
		if !proto.Equal(current, sent) {
			if err := stream.Send(current); err != nil {
				return err
			}
			sent = current
		}

		select {
		case <-changed:
		case <-stream.Context().Done():
			return nil
		}
	}
}

func (v *Voter) status() *wire.VoterStatus {
	identity := v.LogIdentity.current()
	neverHadLeader := identity.Epoch == 0 && v.Log.Extent().Empty
	s := &wire.VoterStatus{
		Addr:  v.Node.Addr,
		Empty: neverHadLeader && !v.Admission.State().AcceptsLoss,
	}
	if identity.Final {
		s.LogId = identity.ID[:]
	}
	if t := v.currentTerm(); t != nil {
		s.Epoch = t.Epoch()
	}
	return s
}

func (s voterServer) Heartbeat(_ context.Context, req *wire.HeartbeatRequest) (*wire.HeartbeatResponse, error) {
	t := s.voter.currentTerm()
	if t == nil {
		return nil, status.Error(codes.FailedPrecondition, "not the controller")
	}
	expired := t.members.receive(heartbeat{
		left:   decodeMembers(req.GetLeft()),
		joined: decodeMembers(req.GetJoined()),
		alive:  decodeMembers(req.GetAlive()),
	})

	resp := &wire.HeartbeatResponse{}
	for _, m := range expired {
		resp.Expired = append(resp.Expired, encodeMember(m))
	}
	return resp, nil
}

func (s voterServer) Probe(context.Context, *wire.ProbeRequest) (*wire.ProbeResponse, error) {
	v := s.voter
	v.mu.Lock()
	defer v.mu.Unlock()
	eligible := v.campaigning && v.Admission.State().Admitted
	return &wire.ProbeResponse{Campaigning: eligible, LastIndex: v.Log.Extent().Last}, nil
}

func (s voterServer) Survey(ctx context.Context, _ *wire.SurveyRequest) (*wire.SurveyResponse, error) {
	report, err := s.voter.admissionReport(ctx)
	return encodeReport(report), err
}

func encodeMember(m backend.Member) *wire.Member {
	return &wire.Member{Id: m.ID, Incarnation: m.Incarnation}
}

func decodeMembers(sent []*wire.Member) []backend.Member {
	members := make([]backend.Member, len(sent))
	for i, m := range sent {
		members[i] = backend.Member{ID: m.GetId(), Incarnation: m.GetIncarnation()}
	}
	return members
}
