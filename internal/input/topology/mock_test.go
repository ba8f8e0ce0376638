package topology

import (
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
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const mockUser, mockPassword = "alice", "s3cret-word"

// A mockBroker answers metadata requests, and fails the test on any that could change a cluster.
type mockBroker struct {
	tls         *tls.Config
	mechanism   string
	maxMetadata int16 // the newest version that it speaks
	silent      bool
	topics      []kmsg.MetadataResponseTopic
}

// start returns the broker's URL. Every broker that it advertises has its own address.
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
	login := mockLogin{mechanism: m.mechanism, done: m.mechanism == ""}
	for {
		req, correlation := readRequest(conn)
		if req == nil {
			return
		}
		resp := req.ResponseKind()
		switch resp := resp.(type) {
		case *kmsg.ApiVersionsResponse:
			for key, newest := range map[kmsg.Key]int16{kmsg.ApiVersions: 4, kmsg.Metadata: m.maxMetadata, kmsg.SASLHandshake: 1, kmsg.SASLAuthenticate: 2} {
				resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MaxVersion: newest})
			}
		case *kmsg.SASLHandshakeResponse:
			if resp.SupportedMechanisms = []string{m.mechanism}; req.(*kmsg.SASLHandshakeRequest).Mechanism != m.mechanism {
				resp.ErrorCode = kerr.UnsupportedSaslMechanism.Code
			}
		case *kmsg.SASLAuthenticateResponse:
			sent := string(req.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)
			reply, ok := login.step(sent)
			if resp.SASLAuthBytes = []byte(reply); !ok {
				resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("refused "+sent)
			}
		case *kmsg.MetadataResponse:
			if !login.done {
				return
			}
			if r := req.(*kmsg.MetadataRequest); r.Topics != nil || r.Version >= 4 && r.AllowAutoTopicCreation {
				t.Errorf("a request that could create topics: %+v", r)
			}
			port := int32(conn.LocalAddr().(*net.TCPAddr).Port)
			resp.Topics, resp.Brokers = m.topics, []kmsg.MetadataResponseBroker{
				{NodeID: 1001, Host: "127.0.0.1", Port: port, Rack: new("west")}, {NodeID: 0, Host: "127.0.0.1", Port: port},
			}
		default:
			t.Errorf("unexpected %s request", kmsg.NameForKey(req.Key()))
			return
		}
		out := kbin.AppendInt32(make([]byte, 4), correlation)
		if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
			out = append(out, 0)
		}
		out = resp.AppendTo(out)
		binary.BigEndian.PutUint32(out, uint32(len(out)-4))
		if _, err := conn.Write(out); err != nil {
			return
		}
	}
}

// readRequest returns nil at the end, or for what is not Kafka's protocol.
func readRequest(conn io.Reader) (req kmsg.Request, correlation int32) {
	var size uint32
	if binary.Read(conn, binary.BigEndian, &size) != nil || size > 1<<16 {
		return nil, 0
	}
	r := kbin.Reader{Src: make([]byte, size)}
	if _, err := io.ReadFull(conn, r.Src); err != nil {
		return nil, 0
	}
	if req = kmsg.RequestForKey(r.Int16()); req == nil {
		return nil, 0
	}
	req.SetVersion(r.Int16())
	correlation = r.Int32()
	r.NullableString() // the client's id
	if req.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	if req.ReadFrom(r.Src) != nil {
		return nil, 0
	}
	return req, correlation
}

// A mockLogin is the server's side of PLAIN, or of SCRAM (RFC 5802).
type mockLogin struct {
	mechanism  string
	transcript string
	done       bool
}

func (l *mockLogin) step(sent string) (reply string, ok bool) {
	if l.mechanism == "PLAIN" {
		l.done = sent == "\x00"+mockUser+"\x00"+mockPassword
		return "", l.done
	}
	encode, salt := base64.StdEncoding.EncodeToString, []byte("salt")
	if l.transcript == "" {
		nonce, ok := strings.CutPrefix(sent, "n,,n="+mockUser+",r=")
		reply = "r=" + nonce + "more,s=" + encode(salt) + ",i=4096"
		l.transcript = strings.TrimPrefix(sent, "n,,") + "," + reply
		return reply, ok
	}
	newHash := map[string]func() hash.Hash{"SCRAM-SHA-256": sha256.New, "SCRAM-SHA-512": sha512.New}[l.mechanism]
	sign := func(key []byte, text string) []byte {
		mac := hmac.New(newHash, key)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	final, proof, _ := strings.Cut(sent, ",p=")
	transcript := l.transcript + "," + final
	salted, _ := pbkdf2.Key(newHash, mockPassword, salt, 4096, newHash().Size())
	key, stored := sign(salted, "Client Key"), newHash()
	stored.Write(key)
	subtle.XORBytes(key, key, sign(stored.Sum(nil), transcript))
	l.done = proof == encode(key)
	return "v=" + encode(sign(sign(salted, "Server Key"), transcript)), l.done
}
