package broker

import (
	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// A Lifecycle decides what one broker asks the controller next, from registering to shutting down.
// It does no I/O: a request that gets no reply is simply offered again.
type Lifecycle struct {
	registration *api.RegisterRequest
	epoch        int64 // 0 until registered
	inDoubt      bool
	// askedUnder is the epoch of the controller that knows this broker to be ready.
	askedUnder         int64
	stopping, released bool
}

// NewLifecycle returns the lifecycle of a broker that has yet to register.
func NewLifecycle(registration *api.RegisterRequest) *Lifecycle {
	return &Lifecycle{registration: registration}
}

// Member returns this run of the broker.
func (l *Lifecycle) Member() backend.Member {
	return backend.Member{ID: l.registration.Broker, Incarnation: l.registration.Incarnation}
}

// Stop begins a controlled shutdown.
func (l *Lifecycle) Stop() { l.stopping = true }

// Done says whether the broker may stop: it has been told so, or holds no registration.
func (l *Lifecycle) Done() bool { return l.released || l.stopping && l.epoch == 0 }

// Doubt makes the broker register again, which changes nothing if it is still registered.
// It is for a broker that nobody pushes to, since it cannot see whether it was unregistered.
func (l *Lifecycle) Doubt() { l.inDoubt = true }

// Next returns the one request to send to the controller of an epoch, or none.
func (l *Lifecycle) Next(img *metadata.Image, controllerEpoch int64) (*api.RegisterRequest, *api.HeartbeatRequest) {
	b, _ := img.Broker(l.registration.Broker)
	// It need only reach its own registration, not the end of a log that may keep growing.
	caughtUp := img.Cluster().LastBrokerEpoch >= l.epoch
	switch {
	case l.Done():
		return nil, nil
	case l.stopping:
		return nil, &api.HeartbeatRequest{Broker: l.registration.Broker, BrokerEpoch: l.epoch, WantShutdown: true}
	case l.epoch == 0 || l.inDoubt || caughtUp && b.Epoch != l.epoch:
		return l.registration, nil
	case caughtUp && b.Fenced && l.askedUnder != controllerEpoch:
		return nil, &api.HeartbeatRequest{Broker: b.ID, BrokerEpoch: l.epoch}
	}
	return nil, nil
}

// Registered takes the reply to a registration, and returns its refusal if it is one.
func (l *Lifecycle) Registered(reply *api.RegisterReply) error {
	if reply.BrokerEpoch != l.epoch {
		l.epoch, l.askedUnder = reply.BrokerEpoch, 0
	}
	l.inDoubt = false
	return reply.Result.Err()
}

// Answered takes the reply to a heartbeat from the controller of an epoch.
func (l *Lifecycle) Answered(req *api.HeartbeatRequest, reply *api.HeartbeatReply, controllerEpoch int64) {
	switch {
	case req.BrokerEpoch != l.epoch:
	case reply.Result.GetCode() == api.StaleBrokerEpoch:
		l.epoch, l.askedUnder = 0, 0
	case req.WantShutdown:
		l.released = l.released || reply.ShouldShutdown
	default:
		l.askedUnder = controllerEpoch
	}
}
