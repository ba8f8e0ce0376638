package modes

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/kctl/kctl/backend"
)

// The keys of the options that [TLSOptions] describes.
const (
	CAFileKey   = "ca_file"
	CertFileKey = "cert_file"
	KeyFileKey  = "key_file"
)

// TLSOptions describes the settings that [ClientTLS] reads.
func TLSOptions() []backend.Option {
	return []backend.Option{
		{Key: CAFileKey, Kind: backend.Path, Help: "PEM file of the authority that signed your servers' certificates"},
		{Key: CertFileKey, Kind: backend.Path, Help: "PEM file of a client certificate for your servers"},
		{Key: KeyFileKey, Kind: backend.Path, Help: "PEM file of that certificate's private key"},
	}
}

// RequireTogether refuses options in which only one of two keys is set.
func RequireTogether(o backend.Options, a, b string) error {
	switch {
	case o[a] == "" && o[b] != "":
		return &backend.OptionError{Key: a, Problem: "must be set together with " + b}
	case o[a] != "" && o[b] == "":
		return &backend.OptionError{Key: b, Problem: "must be set together with " + a}
	}
	return nil
}

// ClientTLS loads the files that o names. It returns nil if o names none.
func ClientTLS(o backend.Options) (*tls.Config, error) {
	if err := RequireTogether(o, CertFileKey, KeyFileKey); err != nil {
		return nil, err
	}
	pem, err := readTLSFiles(o)
	if err != nil {
		return nil, err
	}
	if len(pem) == 0 {
		return nil, nil
	}

	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if o[CAFileKey] != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem[CAFileKey]) {
			return nil, &backend.OptionError{Key: CAFileKey, Problem: o[CAFileKey] + " holds no PEM certificate"}
		}
	}
	if o[CertFileKey] != "" {
		pair, err := tls.X509KeyPair(pem[CertFileKey], pem[KeyFileKey])
		if err != nil {
			problem := fmt.Sprintf("%s and %s are not a certificate and its key: %v", o[CertFileKey], o[KeyFileKey], err)
			return nil, &backend.OptionError{Key: CertFileKey, Problem: problem}
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// readTLSFiles returns the contents of each file that o names, by the key of its option.
func readTLSFiles(o backend.Options) (map[string][]byte, error) {
	contents := map[string][]byte{}
	for _, option := range TLSOptions() {
		path := o[option.Key]
		if path == "" {
			continue
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, &backend.OptionError{Key: option.Key, Problem: err.Error()}
		}
		contents[option.Key] = data
	}
	return contents, nil
}
