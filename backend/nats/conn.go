package nats

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kctl/kctl/backend/kv"
)

// A conn is a connection to one server, which passes requests on to the stream's leader.
// It is a [kv.Conn] and a [kv.Watcher].
//
// A leader that hangs, as in an fsync, does not learn that it has been replaced. It answers beside its successor,
// from old data: it gives stale reads, and refuses writes that the successor stores. So only an acknowledgement is
// taken on trust.
type conn struct {
	client *nats.Conn
	js     jetstream.JetStream
	stream string

	idleInboxes chan *inbox
	hasWritten  atomic.Bool

	mu sync.Mutex
	// seen is the highest sequence number that this connection has written or read. No read may be older.
	seen kv.Version
}

// see notes a sequence number, and returns the highest so far.
func (c *conn) see(sequence kv.Version) kv.Version {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen = max(c.seen, sequence)
	return c.seen
}

func connect(ctx context.Context, t kv.Target) (kv.Conn, error) {
	c, err := dial(ctx, t)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func dial(ctx context.Context, t kv.Target) (*conn, error) {
	options := []nats.Option{
		nats.Name("kctl"),
		nats.NoReconnect(), // Package kv goes on to the next server.
		nats.SkipHostLookup(),
		nats.SetCustomDialer(dialer(func(addr string) (net.Conn, error) { return t.Dial(ctx, addr) })),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // By default it prints them.
	}
	if t.TLS != nil {
		options = append(options, nats.Secure(t.TLS))
	}
	if t.User != "" {
		options = append(options, nats.UserInfo(t.User, t.Password))
	} else if t.Password != "" {
		options = append(options, nats.Token(t.Password))
	}

	client, err := nats.Connect(t.Addr, options...)
	if err != nil {
		return nil, translate(err)
	}
	js, err := jetstream.New(client)
	if err != nil {
		client.Close()
		return nil, err
	}
	return &conn{client: client, js: js, stream: t.Place, idleInboxes: make(chan *inbox, 2*kv.MaxInFlight)}, nil
}

// A dialer is a [nats.CustomDialer].
type dialer func(addr string) (net.Conn, error)

func (d dialer) Dial(_, addr string) (net.Conn, error) { return d(addr) }

func (c *conn) Close() error {
	c.client.Close()
	return nil
}

// subject returns that of a key. Those of all keys lie below "<stream>.key".
func (c *conn) subject(key string) string {
	return c.stream + ".key." + strings.ReplaceAll(key, "/", ".")
}

// hintSubject returns where the stream announces that it has stored a key. It lies outside the stream.
func (c *conn) hintSubject(key string) string {
	return c.stream + ".hint." + strings.ReplaceAll(key, "/", ".")
}

// keyOf undoes subject and hintSubject.
func (c *conn) keyOf(subject string) string {
	_, key, _ := strings.Cut(subject[len(c.stream)+1:], ".")
	return strings.ReplaceAll(key, ".", "/")
}

// JetStream's codes, beside those that its client names.
const (
	codeAccountIsFull    jetstream.ErrorCode = 10002
	codeServerIsFull     jetstream.ErrorCode = 10023
	codeNoStorageLeft    jetstream.ErrorCode = 10047
	codeStreamNotCreated jetstream.ErrorCode = 10049
	codeSubjectsOverlap  jetstream.ErrorCode = 10065
	codeNotStored        jetstream.ErrorCode = 10077
	codeConditionIsInUse jetstream.ErrorCode = 10164
)

// codeOf returns 0 for an error that is not JetStream's.
func codeOf(err error) jetstream.ErrorCode {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}

// translate picks out the errors that another connection would not mend.
func translate(err error) error {
	if errors.Is(err, nats.ErrAuthorization) {
		return kv.Permanent(fmt.Errorf("the login was refused: %w", err))
	}
	if errors.Is(err, nats.ErrMaxPayload) {
		return kv.Permanent(errors.New("its max_payload is too small; kctl needs the default of 1MB"))
	}
	switch codeOf(err) {
	case jetstream.JSErrCodeStreamWrongLastSequence:
		return kv.ErrConflict
	case jetstream.JSErrCodeStreamNotFound:
		return kv.ErrNoPlace
	case codeAccountIsFull, codeServerIsFull, codeNoStorageLeft:
		return kv.Permanent(fmt.Errorf("it is full: %w", err))
	case codeStreamNotCreated:
		if strings.Contains(err.Error(), "error creating store") {
			return kv.Permanent(fmt.Errorf("it cannot write a new stream's files, so its disk may be full: %w", err))
		}
	case codeNotStored:
		if text := err.Error(); strings.Contains(text, "maximum") || strings.Contains(text, "no space") {
			return kv.Permanent(fmt.Errorf("it is full: %w", err))
		}
	case codeSubjectsOverlap, jetstream.JSErrCodeJetStreamNotEnabledForAccount:
		return kv.Permanent(err)
	}
	return err
}
