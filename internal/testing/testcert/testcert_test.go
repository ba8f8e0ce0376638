package testcert_test

import (
	"crypto/tls"
	"errors"
	"net"
	"testing"

	"github.com/kctl/kctl/internal/testing/testcert"
)

// handshake connects a client to a server of that name, and returns the errors of both ends.
func handshake(t *testing.T, server, client *tls.Config, name string) error {
	t.Helper()
	l, err := tls.Listen("tcp", "127.0.0.1:0", server)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	raw, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer raw.Close()
	accepted, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer accepted.Close()

	served := make(chan error)
	go func() { served <- accepted.(*tls.Conn).HandshakeContext(t.Context()) }()
	client = client.Clone()
	client.ServerName = name
	clientErr := tls.Client(raw, client).HandshakeContext(t.Context())
	serverErr := <-served
	return errors.Join(clientErr, serverErr)
}

func TestOnlyHoldersOfTheCertificateConnect(t *testing.T) {
	ours := testcert.New(t).Config(t)
	for _, name := range []string{"127.0.0.1", "localhost"} {
		if err := handshake(t, ours, ours, name); err != nil {
			t.Errorf("as %s: %v", name, err)
		}
	}

	stranger := testcert.New(t).Config(t)
	stranger.RootCAs = ours.RootCAs
	if err := handshake(t, ours, stranger, "localhost"); err == nil {
		t.Error("the server accepted a client of another CA")
	}
}
