package topology

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"hash"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	mockUser     = "alice"
	mockPassword = "s3cret-word"

	recentMetadataVersion = 12
	maxRequestBytes       = 1 << 16
)

// A mockBroker answers metadata requests, and fails the test on any request that could change a cluster.
type mockBroker struct {
	tls       *tls.Config
	mechanism string // of SASL, if it asks for a login
	// metadataVersion is the newest version that it speaks. It is recentMetadataVersion if 0.
	metadataVersion int16
	// silent says that it accepts connections, but never answers.
	silent bool
	topics []kmsg.MetadataResponseTopic
}

// start returns the broker's URL. It stops when the test ends.
func (m mockBroker) start(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}

	var wg sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		wg.Wait()
	})
	wg.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { conn.Close() })
			wg.Go(func() { m.serve(t, conn) })
		}
	})
	return "kafka://" + listener.Addr().String()
}

func (m mockBroker) serve(t *testing.T, conn net.Conn) {
	defer conn.Close()
	if m.silent {
		_, _ = io.Copy(io.Discard, conn)
		return
	}
	if m.tls != nil {
		conn = tls.Server(conn, m.tls)
	}

	login := &mockLogin{mechanism: m.mechanism, succeeded: m.mechanism == ""}
	port := int32(conn.LocalAddr().(*net.TCPAddr).Port)
	for {
		req, correlation := readRequest(conn)
		if req == nil {
			return
		}
		resp := m.answer(t, req, login, port)
		if resp == nil {
			return
		}
		if err := writeResponse(conn, correlation, resp); err != nil {
			return
		}
	}
}

// answer returns nil if the broker hangs up instead.
func (m mockBroker) answer(t *testing.T, req kmsg.Request, login *mockLogin, port int32) kmsg.Response {
	switch req := req.(type) {
	case *kmsg.ApiVersionsRequest:
		return m.apiVersions(req)
	case *kmsg.SASLHandshakeRequest:
		return login.handshake(req)
	case *kmsg.SASLAuthenticateRequest:
		return login.authenticate(req)
	case *kmsg.MetadataRequest:
		if !login.succeeded {
			return nil
		}
		// Before version 4 a request has no such flag, and creates only the topics that it names.
		allowsCreation := req.Version >= 4 && req.AllowAutoTopicCreation
		if req.Topics != nil || allowsCreation {
			t.Errorf("a request that could create topics: %+v", req)
		}
		return m.metadata(req, port)
	}
	t.Errorf("unexpected %s request", kmsg.NameForKey(req.Key()))
	return nil
}

func (m mockBroker) apiVersions(req *kmsg.ApiVersionsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.ApiVersionsResponse)
	resp.ApiKeys = []kmsg.ApiVersionsResponseApiKey{
		{ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: 4},
		{ApiKey: kmsg.Metadata.Int16(), MaxVersion: cmp.Or(m.metadataVersion, recentMetadataVersion)},
		{ApiKey: kmsg.SASLHandshake.Int16(), MaxVersion: 1},
		{ApiKey: kmsg.SASLAuthenticate.Int16(), MaxVersion: 2},
	}
	return resp
}

// metadata advertises two brokers, both at the mock's own address, so that no test can reach anything else.
func (m mockBroker) metadata(req *kmsg.MetadataRequest, port int32) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.MetadataResponse)
	resp.Topics = m.topics
	resp.Brokers = []kmsg.MetadataResponseBroker{
		{NodeID: 1001, Host: "127.0.0.1", Port: port, Rack: new("west")},
		{NodeID: 0, Host: "127.0.0.1", Port: port},
	}
	return resp
}

// readRequest returns nil at the end of the connection, or for what is not Kafka's protocol.
func readRequest(conn io.Reader) (req kmsg.Request, correlation int32) {
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil || size > maxRequestBytes {
		return nil, 0
	}
	r := kbin.Reader{Src: make([]byte, size)}
	if _, err := io.ReadFull(conn, r.Src); err != nil {
		return nil, 0
	}

	req = kmsg.RequestForKey(r.Int16())
	if req == nil {
		return nil, 0
	}
	req.SetVersion(r.Int16())
	correlation = r.Int32()
	r.NullableString() // the client's id
	if req.IsFlexible() {
		kmsg.SkipTags(&r)
	}

	if err := req.ReadFrom(r.Src); err != nil {
		return nil, 0
	}
	return req, correlation
}

func writeResponse(conn io.Writer, correlation int32, resp kmsg.Response) error {
	message := kbin.AppendInt32(nil, correlation)
	// The header of a flexible response ends with a count of tags, except that of ApiVersions.
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		message = append(message, 0)
	}
	message = resp.AppendTo(message)

	size := kbin.AppendInt32(nil, int32(len(message)))
	_, err := conn.Write(append(size, message...))
	return err
}

// A mockLogin is the server's side of PLAIN, or of SCRAM (RFC 5802), on one connection.
type mockLogin struct {
	mechanism string
	// transcript has SCRAM's first two messages, which both sides sign.
	transcript string
	succeeded  bool
}

const (
	scramSalt       = "salt"
	scramIterations = 4096
)

func (l *mockLogin) handshake(req *kmsg.SASLHandshakeRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.SASLHandshakeResponse)
	resp.SupportedMechanisms = []string{l.mechanism}
	if req.Mechanism != l.mechanism {
		resp.ErrorCode = kerr.UnsupportedSaslMechanism.Code
	}
	return resp
}

func (l *mockLogin) authenticate(req *kmsg.SASLAuthenticateRequest) kmsg.Response {
	sent := string(req.SASLAuthBytes)
	reply, ok := l.reply(sent)

	resp := req.ResponseKind().(*kmsg.SASLAuthenticateResponse)
	resp.SASLAuthBytes = []byte(reply)
	if !ok {
		// The message repeats what was sent, which under PLAIN includes the password.
		resp.ErrorCode = kerr.SaslAuthenticationFailed.Code
		resp.ErrorMessage = new("refused " + sent)
	}
	return resp
}

func (l *mockLogin) reply(sent string) (reply string, ok bool) {
	switch {
	case l.mechanism == "PLAIN":
		l.succeeded = sent == "\x00"+mockUser+"\x00"+mockPassword
		return "", l.succeeded
	case l.transcript == "":
		return l.scramChallenge(sent)
	}
	return l.scramCheckProof(sent)
}

// scramChallenge answers the client's first message with a longer nonce, the salt and the count of iterations.
func (l *mockLogin) scramChallenge(sent string) (reply string, ok bool) {
	nonce, isMockUser := strings.CutPrefix(sent, "n,,n="+mockUser+",r=")
	reply = "r=" + nonce + "more,s=" + encodeBase64([]byte(scramSalt)) + ",i=" + strconv.Itoa(scramIterations)
	l.transcript = strings.TrimPrefix(sent, "n,,") + "," + reply
	return reply, isMockUser
}

// scramCheckProof answers the client's last message with the server's signature. The names are those of the RFC.
func (l *mockLogin) scramCheckProof(sent string) (reply string, ok bool) {
	withoutProof, proof, _ := strings.Cut(sent, ",p=")
	authMessage := l.transcript + "," + withoutProof
	saltedPassword, err := pbkdf2.Key(l.newHash, mockPassword, []byte(scramSalt), scramIterations, l.newHash().Size())
	if err != nil {
		return "", false
	}

	clientKey := l.hmac(saltedPassword, "Client Key")
	storedKey := l.newHash()
	storedKey.Write(clientKey)
	clientSignature := l.hmac(storedKey.Sum(nil), authMessage)
	clientProof := make([]byte, len(clientKey))
	subtle.XORBytes(clientProof, clientKey, clientSignature)
	l.succeeded = proof == encodeBase64(clientProof)

	serverKey := l.hmac(saltedPassword, "Server Key")
	return "v=" + encodeBase64(l.hmac(serverKey, authMessage)), l.succeeded
}

func (l *mockLogin) newHash() hash.Hash {
	if l.mechanism == "SCRAM-SHA-512" {
		return sha512.New()
	}
	return sha256.New()
}

func (l *mockLogin) hmac(key []byte, text string) []byte {
	mac := hmac.New(l.newHash, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func encodeBase64(data []byte) string { return base64.StdEncoding.EncodeToString(data) }
