package topology

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/testing/testcert"
)

// mockTopics has a topic that the user may not describe, and one with a partition on a broker that is down.
func mockTopics() []kmsg.MetadataResponseTopic {
	return []kmsg.MetadataResponseTopic{
		{Topic: new("secret"), ErrorCode: kerr.TopicAuthorizationFailed.Code},
		{Topic: new("orders"), Partitions: []kmsg.MetadataResponseTopicPartition{
			{Partition: 1, Leader: -1, Replicas: []int32{7}, ErrorCode: kerr.LeaderNotAvailable.Code},
			{Partition: 0, Leader: 0, Replicas: []int32{1001, 0}, ISR: []int32{0, 1001}},
		}},
	}
}

// mockTopicsWarnings is how many warnings mockTopics gives: two of the topic "secret", and one of broker 7.
const mockTopicsWarnings = 3

func wantMockTopics(t *testing.T, l *Listing) {
	t.Helper()
	if got := assignmentText(l.Topology); got != "orders=1001:0,7" {
		t.Errorf("the assignment is %s", got)
	}
	wantBrokers := []Broker{{ID: 0}, {ID: 7}, {ID: 1001, Rack: "west"}}
	if !slices.Equal(l.Topology.Brokers, wantBrokers) {
		t.Errorf("the brokers are %v, want %v", l.Topology.Brokers, wantBrokers)
	}
	if l.Format != FormatLive || l.Leaderless != 1 || l.UnderReplicated != 1 {
		t.Errorf("the listing is %+v", l)
	}
	if len(l.Warnings) == 0 || !strings.Contains(l.Warnings[0], `"TOPIC_AUTHORIZATION_FAILED" for topic secret`) {
		t.Errorf("the warnings are %q", l.Warnings)
	}
}

// withLogin adds the mock's user to some options.
func withLogin(opts Options, mechanism, password string) Options {
	opts.SASL = mechanism
	opts.User = mockUser
	opts.Password = password
	return opts
}

func TestALiveClusterIsReadOverEveryKindOfListener(t *testing.T) {
	certs := testcert.New(t)
	mutualTLS := Options{TLS: true, CAFile: certs.CA, CertFile: certs.Cert, KeyFile: certs.Key}

	tests := map[string]struct {
		broker        mockBroker
		opts          Options
		extraWarnings int
	}{
		"plaintext":     {broker: mockBroker{}},
		"an old broker": {broker: mockBroker{metadataVersion: 2}},
		"TLS":           {broker: mockBroker{tls: certs.Config(t)}, opts: mutualTLS},
		"PLAIN": {
			broker: mockBroker{tls: certs.Config(t), mechanism: "PLAIN"},
			opts:   withLogin(mutualTLS, "plain", mockPassword),
		},
		"PLAIN without TLS": {
			broker:        mockBroker{mechanism: "PLAIN"},
			opts:          withLogin(Options{}, "PLAIN", mockPassword),
			extraWarnings: 1,
		},
		"SCRAM-SHA-256": {
			broker: mockBroker{tls: certs.Config(t), mechanism: "SCRAM-SHA-256"},
			opts:   withLogin(mutualTLS, "SCRAM-SHA-256", mockPassword),
		},
		"SCRAM-SHA-512": {
			broker: mockBroker{tls: certs.Config(t), mechanism: "SCRAM-SHA-512"},
			opts:   withLogin(mutualTLS, "scram-sha-512", mockPassword),
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			test.broker.topics = mockTopics()
			l, err := Load(t.Context(), test.broker.start(t), test.opts)
			if err != nil {
				t.Fatal(err)
			}

			wantMockTopics(t, l)
			if want := mockTopicsWarnings + test.extraWarnings; len(l.Warnings) != want {
				t.Errorf("the warnings are %q, want %d", l.Warnings, want)
			}
		})
	}
}

func TestAClusterThatDoesNotAnswerIsNoInputErrorAndLeaksNoPassword(t *testing.T) {
	const wrongPassword = "wrong-horse"
	certs := testcert.New(t)

	tests := map[string]struct {
		broker mockBroker
		opts   Options
		want   string
	}{
		"a wrong password": {
			broker: mockBroker{mechanism: "PLAIN"},
			opts:   withLogin(Options{}, "PLAIN", wrongPassword),
			want:   "check source.user and the password",
		},
		"a wrong proof": {
			broker: mockBroker{mechanism: "SCRAM-SHA-256"},
			opts:   withLogin(Options{}, "SCRAM-SHA-256", wrongPassword),
			want:   "check source.user and the password",
		},
		"another mechanism": {
			broker: mockBroker{mechanism: "SCRAM-SHA-512"},
			opts:   withLogin(Options{}, "PLAIN", wrongPassword),
			want:   "check source.sasl",
		},
		"no login":         {broker: mockBroker{mechanism: "PLAIN"}, want: "source.sasl"},
		"no TLS":           {broker: mockBroker{tls: certs.Config(t)}, want: "source.tls"},
		"TLS to plaintext": {broker: mockBroker{}, opts: Options{TLS: true}, want: "source.tls"},
		"another CA": {
			broker: mockBroker{tls: certs.Config(t)},
			opts:   Options{TLS: true, CAFile: testcert.New(t).CA},
			want:   "set source.ca_file",
		},
		"silence": {
			broker: mockBroker{silent: true},
			opts:   Options{Timeout: 50 * time.Millisecond},
			want:   "no answer within 50ms",
		},
		"silence under TLS": {
			broker: mockBroker{silent: true},
			opts:   Options{TLS: true, Timeout: 50 * time.Millisecond},
			want:   "no answer within 50ms",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			test.broker.topics = mockTopics()
			_, err := Load(t.Context(), test.broker.start(t), test.opts)
			if err == nil || isInputError(err) {
				t.Fatalf("got %#v", err)
			}

			text := err.Error()
			if !strings.Contains(text, test.want) {
				t.Errorf("got %q, want %q", text, test.want)
			}
			if strings.Contains(text, wrongPassword) || strings.Contains(text, "\x00") {
				t.Errorf("%q repeats the login", text)
			}
		})
	}
}

func TestBadSettingsAndEmptyClustersAreInputErrors(t *testing.T) {
	certs := testcert.New(t)
	url := mockBroker{}.start(t)
	addr := strings.TrimPrefix(url, "kafka://")

	tests := []struct {
		source string
		opts   Options
		want   string
	}{
		{url, Options{}, "the cluster has no topics"},

		{"kafka://alice:" + mockPassword + "@" + addr, Options{}, "must not hold credentials"},
		{url + "?password=" + mockPassword, Options{}, "must not hold credentials"},
		{url + "/" + mockPassword, Options{}, "kafka://HOST:PORT"},
		{url + "," + addr, Options{}, "with one broker"},
		{"SASL_SSL://" + addr, Options{}, "kafka://HOST:PORT"},

		{url, Options{SASL: "GSSAPI"}, "use PLAIN"},
		{url, Options{SASL: "PLAIN", User: mockUser}, "KCTL_SOURCE_PASSWORD"},
		{url, Options{Password: mockPassword}, "set source.sasl"},
		{url, Options{CAFile: certs.CA}, "TLS is off"},
		{url, Options{TLS: true, CAFile: certs.Key}, "holds no PEM certificate"},
		{url, Options{TLS: true, CertFile: certs.Cert}, "source.key_file"},
	}
	for _, test := range tests {
		_, err := Load(t.Context(), test.source, test.opts)
		wantInputError(t, err, test.want)
		if err != nil && strings.Contains(err.Error(), mockPassword) {
			t.Errorf("the password is in %q", err)
		}
	}
}

func TestAURLNeedsAHostAndAPort(t *testing.T) {
	for _, source := range []string{"kafka://", "kafka://127.0.0.1", "kafka://:1", "kafka://127.0.0.1:65536"} {
		_, err := parseAddress(source)
		wantInputError(t, err, "kafka://HOST:PORT")
	}
}
