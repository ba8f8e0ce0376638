package topology

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// security returns the client's options for TLS and SASL. It refuses a setting that would be ignored.
func (o Options) security() ([]kgo.Opt, error) {
	var config []kgo.Opt

	switch {
	case o.TLS:
		tlsConfig, err := o.tlsConfig()
		if err != nil {
			return nil, err
		}
		config = append(config, kgo.DialTLSConfig(tlsConfig))
	case o.CAFile != "" || o.CertFile != "" || o.KeyFile != "":
		return nil, errors.New("a CA, certificate or key file is given, but TLS is off; set source.tls")
	}

	switch {
	case o.SASL != "":
		mechanism, err := o.saslMechanism()
		if err != nil {
			return nil, err
		}
		config = append(config, kgo.SASL(mechanism))
	case o.User != "" || o.Password != "":
		return nil, errors.New("a user or password is given, but no mechanism; set source.sasl")
	}
	return config, nil
}

func (o Options) saslMechanism() (sasl.Mechanism, error) {
	var mechanism sasl.Mechanism
	switch strings.ToUpper(o.SASL) {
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
	return mechanism, nil
}

func (o Options) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if o.CAFile != "" {
		roots, err := readCertificates(o.CAFile)
		if err != nil {
			return nil, fmt.Errorf("source.ca_file: %w", err)
		}
		config.RootCAs = roots
	}
	if o.CertFile != "" || o.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("source.cert_file and source.key_file must be a PEM certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func readCertificates(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate; export a Java truststore with keytool -exportcert -rfc", path)
	}
	return pool, nil
}
