package spec

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"github.com/kctl/kctl/internal/datadir"
)

// TLS turns on mutual TLS between nodes, and for the commands that talk to them.
type TLS struct {
	// CAFile is the authority that signed every certificate.
	CAFile string `key:"ca_file,path" json:"ca_file"`
	// CertFile is a certificate for both server and client authentication. A node's names its advertised host.
	CertFile string `key:"cert_file,path" json:"cert_file"`
	// KeyFile is that certificate's key.
	KeyFile string `key:"key_file,path" json:"key_file"`
}

// RunTLS names the files that kctl makes for a cluster on the user's machines.
func RunTLS(dir datadir.Dir) TLS {
	return TLS{CAFile: dir.Key("ca"), CertFile: dir.Key("cert"), KeyFile: dir.Key("key")}
}

// Config returns the settings for both ends of a connection, or nil without TLS.
func (t TLS) Config() (*tls.Config, error) {
	if t == (TLS{}) {
		return nil, nil
	}
	ca, err := os.ReadFile(t.CAFile)
	if err != nil {
		return nil, refuse("tls.ca_file", "%v", err)
	}
	cert, err := os.ReadFile(t.CertFile)
	if err != nil {
		return nil, refuse("tls.cert_file", "%v", err)
	}
	key, err := os.ReadFile(t.KeyFile)
	if err != nil {
		return nil, refuse("tls.key_file", "%v", err)
	}
	return t.Parse(ca, cert, key)
}

// Parse is Config, given what the files hold.
func (t TLS) Parse(ca, cert, key []byte) (*tls.Config, error) {
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(ca) {
		return nil, refuse("tls.ca_file", "%s holds no certificate in PEM form", t.CAFile)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, refuse("tls.cert_file", "%s and %s are not a certificate and its key: %v", t.CertFile, t.KeyFile, err)
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{pair},
		RootCAs:      authorities,
		ClientCAs:    authorities,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	}, nil
}
