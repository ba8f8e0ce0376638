package broker

import (
	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// A Lifecycle decides what one broker asks the controller next. The broker registers, catches up with the
// metadata, asks to be unfenced, and in the end asks to shut down until it is told that it may.
// A Lifecycle does no I/O: a request that gets no reply is simply offered again.
type Lifecycle struct {
	registration *api.RegisterRequest

	// epoch is the broker epoch, which is 0 while the broker is not registered.
	epoch int64
	// mustRegisterAgain says that the broker cannot tell whether it is still registered.
	mustRegisterAgain bool
	// unfencingAskedOf is the epoch of the controller that has answered a request to be unfenced.
	// That controller remembers the request, but its successor must be asked again.
	unfencingAskedOf int64

	wantsShutdown bool
	mayShutDown   bool
}

// NewLifecycle returns the lifecycle of a broker that has yet to register.
func NewLifecycle(registration *api.RegisterRequest) *Lifecycle {
	return &Lifecycle{registration: registration}
}

// Member returns this incarnation of the broker.
func (l *Lifecycle) Member() backend.Member {
	return backend.Member{ID: l.registration.Broker, Incarnation: l.registration.Incarnation}
}

// Stop begins a controlled shutdown.
func (l *Lifecycle) Stop() { l.wantsShutdown = true }

// Done says whether the broker may stop: it has been told so, or it wants to and holds no registration.
func (l *Lifecycle) Done() bool { return l.mayShutDown || (l.wantsShutdown && !l.registered()) }

// RegisterAgain makes the broker repeat its registration, which changes nothing if that is still valid.
// It is for a broker that gets no more pushes, and so cannot see whether it has been unregistered.
func (l *Lifecycle) RegisterAgain() { l.mustRegisterAgain = true }

// A Request is what a broker asks of the controller. At most one of its fields is set.
type Request struct {
	Register  *api.RegisterRequest
	Heartbeat *api.HeartbeatRequest
}

// Next returns the request to send to the controller of an epoch, given the broker's view of the metadata.
func (l *Lifecycle) Next(img *metadata.Image, controllerEpoch int64) Request {
	id := l.registration.Broker
	if l.Done() {
		return Request{}
	}
	if l.wantsShutdown {
		return Request{Heartbeat: &api.HeartbeatRequest{Broker: id, BrokerEpoch: l.epoch, WantShutdown: true}}
	}
	if !l.registered() || l.mustRegisterAgain {
		return Request{Register: l.registration}
	}

	// The broker need only reach its own registration, and not the end of a log that may keep growing.
	caughtUp := img.Cluster().LastBrokerEpoch >= l.epoch
	if !caughtUp {
		return Request{}
	}

	b, _ := img.Broker(id)
	if b.Epoch != l.epoch {
		// The registration has been removed, or replaced by another.
		return Request{Register: l.registration}
	}
	if b.Fenced && l.unfencingAskedOf != controllerEpoch {
		return Request{Heartbeat: &api.HeartbeatRequest{Broker: id, BrokerEpoch: l.epoch}}
	}
	return Request{}
}

// Registered takes the reply to a registration, and returns its refusal if it is one.
func (l *Lifecycle) Registered(reply *api.RegisterReply) error {
	l.mustRegisterAgain = false
	if reply.BrokerEpoch != l.epoch {
		l.setEpoch(reply.BrokerEpoch)
	}
	return reply.Result.Err()
}

// Answered takes the reply to a heartbeat from the controller of an epoch.
func (l *Lifecycle) Answered(req *api.HeartbeatRequest, reply *api.HeartbeatReply, controllerEpoch int64) {
	switch {
	case req.BrokerEpoch != l.epoch:
		// The heartbeat belongs to an earlier registration.
	case reply.Result.GetCode() == api.StaleBrokerEpoch:
		l.setEpoch(0)
	case !req.WantShutdown:
		l.unfencingAskedOf = controllerEpoch
	case reply.ShouldShutdown:
		l.mayShutDown = true
	}
}

func (l *Lifecycle) registered() bool { return l.epoch != 0 }

// setEpoch changes the registration. A new one starts fenced, so the broker must ask to be unfenced again.
func (l *Lifecycle) setEpoch(epoch int64) {
	l.epoch = epoch
	l.unfencingAskedOf = 0
}
