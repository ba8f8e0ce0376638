package remote

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"

	"github.com/kctl/kctl/internal/spec"
)

// Keys are an authority's certificate, and the one that it has signed, in PEM. Key is followed by Cert, as Java wants it.
type Keys struct{ CA, Cert, Key []byte }

// newKeys makes an authority, signs one certificate for all of some addresses, and forgets the authority's key.
func newKeys(ips []net.IP) (Keys, error) {
	// The hosts' wall clocks may be far off, and a cluster may be kept for long.
	from, until := time.Now().AddDate(-1, 0, 0), time.Now().AddDate(10, 0, 0)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "kctl run"}, NotBefore: from, NotAfter: until, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	member := &x509.Certificate{
		Subject: pkix.Name{CommonName: "kctl host"}, NotBefore: from, NotAfter: until, IPAddresses: ips,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	signer, err1 := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, err2 := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(err1, err2); err != nil {
		return Keys{}, err
	}
	ca, err1 := x509.CreateCertificate(rand.Reader, authority, authority, &signer.PublicKey, signer)
	cert, err2 := x509.CreateCertificate(rand.Reader, member, authority, &key.PublicKey, signer)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	text := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	return Keys{text("CERTIFICATE", ca), text("CERTIFICATE", cert), append(text("PRIVATE KEY", private), text("CERTIFICATE", cert)...)}, errors.Join(err, err1, err2)
}

func (k Keys) config() (*tls.Config, error) { return spec.TLS{}.Parse(k.CA, k.Cert, k.Key) }
