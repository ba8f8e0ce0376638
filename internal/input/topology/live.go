package topology

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const (
	defaultTimeout = 30 * time.Second
	// maxResponseBytes is the most that the client allows. Its default is too little for 2 million partitions.
	maxResponseBytes = 1 << 30
)

func loadLive(ctx context.Context, source string, opts Options) (*Listing, error) {
	addr, err := parseAddress(source)
	if err != nil {
		return nil, err
	}
	resp, err := fetchMetadata(ctx, addr, opts)
	var l *Listing
	if err == nil {
		l, err = listingOf(resp)
	}
	if err != nil {
		return nil, fmt.Errorf("kafka://%s: %w", addr, err)
	}
	if strings.EqualFold(opts.SASL, "PLAIN") && !opts.TLS {
		l.Warnings = append(l.Warnings, "the password was sent unencrypted; set source.tls if the cluster offers TLS")
	}
	return l, nil
}

// parseAddress never quotes a URL that it refuses, which might hold a secret.
func parseAddress(source string) (string, error) {
	if strings.ContainsAny(source, "@?") {
		return "", inputErrorf(0, "the topology's URL must not hold credentials or options; use source.user and KCTL_SOURCE_PASSWORD")
	}
	u, err := url.Parse(source)
	if err == nil && u.Scheme == "kafka" && u.Hostname() != "" && !strings.Contains(u.Host, ",") && strings.Trim(u.Path, "/")+u.Fragment == "" {
		_, port, _ := net.SplitHostPort(u.Host)
		if n, err := strconv.ParseUint(port, 10, 16); err == nil && n > 0 {
			return u.Host, nil
		}
	}
	return "", inputErrorf(0, "the topology's URL must be kafka://HOST:PORT, with one broker; for TLS, also set source.tls")
}

// fetchMetadata asks the one broker that the user named, and never those that it advertises.
// A request for all topics names none, so it can create none.
func fetchMetadata(ctx context.Context, addr string, opts Options) (*kmsg.MetadataResponse, error) {
	timeout := cmp.Or(opts.Timeout, defaultTimeout)
	config, err := opts.security()
	if err != nil {
		return nil, &InputError{Cause: err}
	}
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// The client shares the deadline, which then ends a handshake too. Its own timeout is set out of the way.
	client, err := kgo.NewClient(append(config, kgo.WithContext(bounded), kgo.SeedBrokers(addr), kgo.ClientID("kctl"),
		kgo.DisableClientMetrics(), kgo.BrokerMaxReadBytes(maxResponseBytes), kgo.RequestTimeoutOverhead(15*time.Minute))...)
	if err != nil {
		return nil, &InputError{Cause: err}
	}
	defer client.Close()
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
	// A server's message may repeat what it was sent, so the error is copied and not wrapped.
	text := err.Error()
	if opts.Password != "" {
		text = strings.ReplaceAll(text, opts.Password, "***")
	}
	text = strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
	return nil, errors.New(text + adviceFor(err))
}

func adviceFor(err error) string {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "; set source.ca_file to the cluster's CA"
	}
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "; check source.user and the password"
	case errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return "; check source.sasl"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "; check source.tls and source.sasl against the listener"
	}
	return ""
}

func (o Options) security() ([]kgo.Opt, error) {
	var config []kgo.Opt
	if o.TLS {
		c, err := o.tlsConfig()
		if err != nil {
			return nil, err
		}
		config = append(config, kgo.DialTLSConfig(c))
	} else if o.CAFile+o.CertFile+o.KeyFile != "" {
		return nil, errors.New("a CA, certificate or key file is given, but TLS is off; set source.tls")
	}

	var mechanism sasl.Mechanism
	switch strings.ToUpper(o.SASL) {
	case "":
		if o.User+o.Password != "" {
			return nil, errors.New("a user or password is given, but no mechanism; set source.sasl")
		}
		return config, nil
	case "PLAIN":
		mechanism = plain.Auth{User: o.User, Pass: o.Password}.AsMechanism()
	case "SCRAM-SHA-256":
		mechanism = scram.Auth{User: o.User, Pass: o.Password}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		mechanism = scram.Auth{User: o.User, Pass: o.Password}.AsSha512Mechanism()
	default:
		return nil, fmt.Errorf("source.sasl is %q; use PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", o.SASL)
	}
	if o.User == "" || o.Password == "" {
		return nil, errors.New("source.sasl needs source.user, and source.password or KCTL_SOURCE_PASSWORD")
	}
	return append(config, kgo.SASL(mechanism)), nil
}

func (o Options) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if o.CAFile != "" {
		pem, err := os.ReadFile(o.CAFile)
		if err != nil {
			return nil, fmt.Errorf("source.ca_file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("source.ca_file: %s holds no PEM certificate; export a Java truststore with keytool -exportcert -rfc", o.CAFile)
		}
	}
	if o.CertFile+o.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("source.cert_file and source.key_file must be a PEM certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func listingOf(resp *kmsg.MetadataResponse) (*Listing, error) {
	c := newCollection("the cluster's metadata")
	if err := c.addMetadata(resp); err != nil {
		return nil, &InputError{Cause: err}
	}
	if c.rows == 0 {
		return nil, inputErrorf(0, "no partitions: the cluster has no topics, or none that this user may describe")
	}
	return c.listing()
}

func (c *collection) addMetadata(resp *kmsg.MetadataResponse) error {
	text := func(s *string) string { return *cmp.Or(s, new("")) }
	for _, b := range resp.Brokers {
		if err := c.addBroker(b.NodeID, text(b.Rack)); err != nil {
			return err
		}
	}
	for _, topic := range resp.Topics {
		t, err := c.topic(0, text(topic.Topic))
		if err != nil {
			return err
		}
		if e := kerr.TypedErrorForCode(topic.ErrorCode); e != nil {
			c.warnOfTopicError(0, t.name, e.Message)
		}
		for _, p := range topic.Partitions {
			e := entry{partition: p.Partition, replicas: p.Replicas, leaderless: p.Leader < 0, underReplicated: len(p.ISR) < len(p.Replicas)}
			if err := c.add(FormatLive, 0, t, e); err != nil {
				return fmt.Errorf("topic %s: %w", t.name, err)
			}
		}
	}
	return nil
}
