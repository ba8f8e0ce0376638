package wire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Server answers each connection's requests in turn.
type Server struct {
	// Offers has the requests that it takes, beside ApiVersions.
	Offers []kmsg.ApiVersionsResponseApiKey
	// MaxRequest is in bytes.
	MaxRequest int
	// Handle gets a request that is still empty but for its version. It decodes body only if it needs to.
	Handle func(req kmsg.Request, body []byte) (kmsg.Response, error)
	// Failed is told why a connection was ended, unless its peer has just gone.
	Failed func(error)
}

// Serve runs until ctx ends or the listener fails.
func (s Server) Serve(ctx context.Context, listener net.Listener) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		socket, err := listener.Accept()
		if err != nil {
			return err
		}
		wg.Go(func() {
			defer socket.Close()
			defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
			if err := s.converse(socket); err != nil && ctx.Err() == nil {
				s.Failed(err)
			}
		})
	}
}

func (s Server) converse(socket net.Conn) error {
	for {
		frame, err := readFrame(socket, s.MaxRequest)
		if errors.Is(err, errTooLarge) {
			return err
		} else if err != nil {
			return nil
		}
		out, err := s.answer(frame)
		if err != nil {
			return err
		}
		kbin.AppendInt32(out[:0], int32(len(out)-4))
		_, _ = socket.Write(out) // if this fails, so does the next read
	}
}

// answer leaves room for the length.
func (s Server) answer(frame []byte) ([]byte, error) {
	r := kbin.Reader{Src: frame}
	key, version := r.Int16(), r.Int16()
	out := kbin.AppendInt32(make([]byte, 4, 256), r.Int32()) // the correlation id
	if r.NullableString(); key == kmsg.ApiVersions.Int16() {
		return s.versions(version).AppendTo(out), nil
	}
	req := s.request(key, version)
	if req == nil {
		return nil, fmt.Errorf("version %d of request %d is not served", version, key)
	}
	if req.IsFlexible() {
		kmsg.SkipTags(&r)
		out = append(out, 0) // no tags
	}
	reply, err := s.Handle(req, r.Src)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", kmsg.NameForKey(key), err)
	}
	reply.SetVersion(version)
	return reply.AppendTo(out), nil
}

func (s Server) request(key, version int16) kmsg.Request {
	for _, offer := range s.Offers {
		if offer.ApiKey == key && version >= offer.MinVersion && version <= offer.MaxVersion {
			req := kmsg.RequestForKey(key)
			req.SetVersion(version)
			return req
		}
	}
	return nil
}

// versions answers a version that it does not know in the oldest, so that the asker can try again.
func (s Server) versions(version int16) kmsg.Response {
	reply := kmsg.NewPtrApiVersionsResponse()
	reply.ApiKeys = append([]kmsg.ApiVersionsResponseApiKey{Offer(kmsg.ApiVersions, 0)}, s.Offers...)
	if reply.Version = version; version < 0 || version > reply.MaxVersion() {
		reply.Version, reply.ErrorCode = 0, kerr.UnsupportedVersion.Code
	}
	return reply
}

// Offer has a request in every version from one on.
func Offer(key kmsg.Key, from int16) kmsg.ApiVersionsResponseApiKey {
	return kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MinVersion: from, MaxVersion: key.Request().MaxVersion()}
}
