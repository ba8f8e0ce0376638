package remote

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/spec"
)

// Keys are what the hosts need for mutual TLS, in PEM.
type Keys struct {
	// CA is the certificate of the authority.
	CA []byte
	// Cert is the one certificate that the authority has signed, which all hosts share.
	Cert []byte
	// Key is the private key of Cert, followed by Cert itself, since Java wants the two in one file.
	Key []byte
}

// newKeys makes an authority, signs one certificate for all the addresses, and forgets the authority's key.
func newKeys(ips []net.IP) (Keys, error) {
	authorityKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Keys{}, err
	}
	hostKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Keys{}, err
	}

	authority, hosts := certificateTemplates(ips)
	authorityDER, err := x509.CreateCertificate(rand.Reader, authority, authority, &authorityKey.PublicKey, authorityKey)
	if err != nil {
		return Keys{}, err
	}
	certDER, err := x509.CreateCertificate(rand.Reader, hosts, authority, &hostKey.PublicKey, authorityKey)
	if err != nil {
		return Keys{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(hostKey)
	if err != nil {
		return Keys{}, err
	}

	cert := encodePEM("CERTIFICATE", certDER)
	return Keys{
		CA:   encodePEM("CERTIFICATE", authorityDER),
		Cert: cert,
		Key:  slices.Concat(encodePEM("PRIVATE KEY", keyDER), cert),
	}, nil
}

func certificateTemplates(ips []net.IP) (authority, hosts *x509.Certificate) {
	// The hosts' wall clocks may be far off, and a cluster may be kept for long.
	from := time.Now().AddDate(-1, 0, 0)
	until := time.Now().AddDate(10, 0, 0)
	authority = &x509.Certificate{
		Subject:               pkix.Name{CommonName: "kctl run"},
		NotBefore:             from,
		NotAfter:              until,
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}
	hosts = &x509.Certificate{
		Subject:     pkix.Name{CommonName: "kctl host"},
		NotBefore:   from,
		NotAfter:    until,
		IPAddresses: ips,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	return authority, hosts
}

func encodePEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func (k Keys) tlsConfig() (*tls.Config, error) { return spec.TLS{}.Parse(k.CA, k.Cert, k.Key) }
