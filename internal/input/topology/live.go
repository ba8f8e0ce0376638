package topology

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	defaultTimeout = 30 * time.Second
	// clientTimeout is the client's own, which is set so long that the user's timeout ends an exchange first.
	clientTimeout = 15 * time.Minute
	// maxResponseBytes is the most that the client allows. Its default is too little for 2 million partitions.
	maxResponseBytes = 1 << 30
)

// loadLive asks the cluster at kafka://HOST:PORT for its metadata.
func loadLive(ctx context.Context, source string, opts Options) (*Listing, error) {
	addr, err := parseAddress(source)
	if err != nil {
		return nil, err
	}
	resp, err := fetchMetadata(ctx, addr, opts)
	if err != nil {
		return nil, fmt.Errorf("kafka://%s: %w", addr, err)
	}
	l, err := listingOf(resp)
	if err != nil {
		return nil, fmt.Errorf("kafka://%s: %w", addr, err)
	}

	if strings.EqualFold(opts.SASL, "PLAIN") && !opts.TLS {
		l.Warnings = append(l.Warnings, "the password was sent unencrypted; set source.tls if the cluster offers TLS")
	}
	return l, nil
}

// parseAddress returns the HOST:PORT of a URL. It never quotes a URL that it refuses, which might hold a secret.
func parseAddress(source string) (string, error) {
	if strings.ContainsAny(source, "@?") {
		return "", inputErrorf(noLine,
			"the topology's URL must not hold credentials or options; use source.user and KCTL_SOURCE_PASSWORD")
	}
	u, err := url.Parse(source)
	if err != nil || !namesOneBroker(u) {
		return "", inputErrorf(noLine,
			"the topology's URL must be kafka://HOST:PORT, with one broker; for TLS, also set source.tls")
	}
	return u.Host, nil
}

// namesOneBroker reports whether a URL is kafka://HOST:PORT and nothing more.
func namesOneBroker(u *url.URL) bool {
	hasOneHost := u.Hostname() != "" && !strings.Contains(u.Host, ",")
	endsAfterPort := strings.Trim(u.Path, "/") == "" && u.Fragment == ""
	return u.Scheme == "kafka" && hasOneHost && hasPort(u.Host) && endsAfterPort
}

func hasPort(addr string) bool {
	_, digits, err := net.SplitHostPort(addr)
	if err != nil {
		return false
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	return err == nil && port > 0
}

// fetchMetadata asks the one broker that the user named, and never the brokers that it advertises.
func fetchMetadata(ctx context.Context, addr string, opts Options) (*kmsg.MetadataResponse, error) {
	timeout := cmp.Or(opts.Timeout, defaultTimeout)
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	client, err := newClient(bounded, addr, opts)
	if err != nil {
		return nil, &InputError{Cause: err}
	}
	defer client.Close()

	// A request for all topics names none, so it can create none.
	req := kmsg.NewPtrMetadataRequest()
	req.AllowAutoTopicCreation = false
	resp, err := req.RequestWith(bounded, client.SeedBrokers()[0])
	switch {
	case err == nil:
		return resp, kerr.ErrorForCode(resp.ErrorCode)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case bounded.Err() != nil:
		return nil, fmt.Errorf("no answer within %s; check the address, and whether the listener needs source.tls", timeout)
	}

	// A server's message may repeat the password that it was sent, so the error is copied and not wrapped.
	return nil, errors.New(redact(err.Error(), opts.Password) + adviceFor(err))
}

// newClient gives the client ctx as its own, so that the deadline ends a handshake too.
func newClient(ctx context.Context, addr string, opts Options) (*kgo.Client, error) {
	config, err := opts.security()
	if err != nil {
		return nil, err
	}
	config = append(config,
		kgo.WithContext(ctx),
		kgo.SeedBrokers(addr),
		kgo.ClientID("kctl"),
		kgo.DisableClientMetrics(),
		kgo.BrokerMaxReadBytes(maxResponseBytes),
		kgo.RequestTimeoutOverhead(clientTimeout),
	)
	return kgo.NewClient(config...)
}

// redact takes the password and all control characters out of a server's message.
func redact(message, password string) string {
	if password != "" {
		message = strings.ReplaceAll(message, password, "***")
	}
	return strings.Join(strings.FieldsFunc(message, unicode.IsControl), " ")
}

// adviceFor returns a clause that names the setting to check, or "".
func adviceFor(err error) string {
	_, isUnknownCA := errors.AsType[x509.UnknownAuthorityError](err)
	switch {
	case isUnknownCA:
		return "; set source.ca_file to the cluster's CA"
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "; check source.user and the password"
	case errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return "; check source.sasl"
	case brokerHungUp(err):
		return "; check source.tls and source.sasl against the listener"
	}
	return ""
}

func brokerHungUp(err error) bool {
	return errors.Is(err, io.EOF) ||
		errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) ||
		errors.Is(err, syscall.EPIPE)
}

func listingOf(resp *kmsg.MetadataResponse) (*Listing, error) {
	c := newCollection("the cluster's metadata")
	for _, b := range resp.Brokers {
		if err := c.addBroker(b.NodeID, emptyIfNull(b.Rack)); err != nil {
			return nil, &InputError{Cause: err}
		}
	}
	for _, topic := range resp.Topics {
		if err := c.addLiveTopic(topic); err != nil {
			return nil, &InputError{Cause: err}
		}
	}

	if c.rowCount == 0 {
		return nil, inputErrorf(noLine, "no partitions: the cluster has no topics, or none that this user may describe")
	}
	return c.listing()
}

func (c *collection) addLiveTopic(topic kmsg.MetadataResponseTopic) error {
	t, err := c.topic(noLine, emptyIfNull(topic.Topic))
	if err != nil {
		return err
	}
	if problem := kerr.TypedErrorForCode(topic.ErrorCode); problem != nil {
		c.warnOfTopicError(noLine, t.name, problem.Message)
	}

	for _, p := range topic.Partitions {
		e := entry{
			partition:       p.Partition,
			replicas:        p.Replicas,
			leaderless:      p.Leader < 0,
			underReplicated: len(p.ISR) < len(p.Replicas),
		}
		if err := c.add(FormatLive, noLine, t, e); err != nil {
			return fmt.Errorf("topic %s: %w", t.name, err)
		}
	}
	return nil
}

func emptyIfNull(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
