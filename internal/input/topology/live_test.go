package topology

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/testing/testcert"
)

func mockTopics() []kmsg.MetadataResponseTopic {
	return []kmsg.MetadataResponseTopic{
		{Topic: new("secret"), ErrorCode: kerr.TopicAuthorizationFailed.Code},
		{Topic: new("orders"), Partitions: []kmsg.MetadataResponseTopicPartition{
			{Partition: 1, Leader: -1, Replicas: []int32{7}, ErrorCode: kerr.LeaderNotAvailable.Code},
			{Partition: 0, Leader: 0, Replicas: []int32{1001, 0}, ISR: []int32{0, 1001}},
		}},
	}
}

func TestALiveClusterIsReadOverEveryKindOfListener(t *testing.T) {
	files := testcert.New(t)
	secure := func(mechanism string) Options {
		o := Options{TLS: true, CAFile: files.CA, CertFile: files.Cert, KeyFile: files.Key, SASL: mechanism}
		if mechanism != "" {
			o.User, o.Password = mockUser, mockPassword
		}
		return o
	}
	for name, c := range map[string]struct {
		broker   mockBroker
		opts     Options
		warnings int
	}{
		"plaintext":     {mockBroker{maxMetadata: 12}, Options{}, 3},
		"an old broker": {mockBroker{maxMetadata: 2}, Options{}, 3},
		"TLS":           {mockBroker{maxMetadata: 12, tls: files.Config(t)}, secure(""), 3},
		"PLAIN":         {mockBroker{maxMetadata: 12, tls: files.Config(t), mechanism: "PLAIN"}, secure("plain"), 3},
		"PLAIN, no TLS": {mockBroker{maxMetadata: 12, mechanism: "PLAIN"}, Options{SASL: "PLAIN", User: mockUser, Password: mockPassword}, 4},
		"SCRAM-SHA-256": {mockBroker{maxMetadata: 12, tls: files.Config(t), mechanism: "SCRAM-SHA-256"}, secure("SCRAM-SHA-256"), 3},
		"SCRAM-SHA-512": {mockBroker{maxMetadata: 12, tls: files.Config(t), mechanism: "SCRAM-SHA-512"}, secure("scram-sha-512"), 3},
	} {
		t.Run(name, func(t *testing.T) {
			c.broker.topics = mockTopics()
			l, err := Load(t.Context(), c.broker.start(t), c.opts)
			if err != nil {
				t.Fatal(err)
			}
			if brief(l.Topology) != "orders=1001:0,7" || !slices.Equal(l.Topology.Brokers, []Broker{{0, ""}, {7, ""}, {1001, "west"}}) ||
				l.Format != FormatLive || l.Leaderless != 1 || l.UnderReplicated != 1 {
				t.Errorf("got %+v with %+v", l, l.Topology)
			}
			if len(l.Warnings) != c.warnings || !strings.Contains(l.Warnings[0], `"TOPIC_AUTHORIZATION_FAILED" for topic secret`) {
				t.Errorf("warnings %q", l.Warnings)
			}
		})
	}
}

func TestAClusterThatDoesNotAnswerIsNoInputErrorAndLeaksNoPassword(t *testing.T) {
	files := testcert.New(t)
	const wrong = "wrong-horse"
	login := func(mechanism string) Options { return Options{SASL: mechanism, User: mockUser, Password: wrong} }
	for name, c := range map[string]struct {
		broker mockBroker
		opts   Options
		want   string
	}{
		"a wrong password":  {mockBroker{mechanism: "PLAIN"}, login("PLAIN"), "check source.user and the password"},
		"a wrong proof":     {mockBroker{mechanism: "SCRAM-SHA-256"}, login("SCRAM-SHA-256"), "check source.user and the password"},
		"another mechanism": {mockBroker{mechanism: "SCRAM-SHA-512"}, login("PLAIN"), "check source.sasl"},
		"no login":          {mockBroker{mechanism: "PLAIN"}, Options{}, "source.sasl"},
		"no TLS":            {mockBroker{tls: files.Config(t)}, Options{}, "source.tls"},
		"TLS to plaintext":  {mockBroker{}, Options{TLS: true}, "source.tls"},
		"another CA":        {mockBroker{tls: files.Config(t)}, Options{TLS: true, CAFile: testcert.New(t).CA}, "set source.ca_file"},
		"silence":           {mockBroker{silent: true}, Options{Timeout: 50 * time.Millisecond}, "no answer within 50ms"},
		"silence under TLS": {mockBroker{silent: true}, Options{TLS: true, Timeout: 50 * time.Millisecond}, "no answer within 50ms"},
	} {
		t.Run(name, func(t *testing.T) {
			c.broker.maxMetadata, c.broker.topics = 12, mockTopics()
			_, err := Load(t.Context(), c.broker.start(t), c.opts)
			if _, isInput := errors.AsType[*InputError](err); err == nil || isInput {
				t.Fatalf("got %#v", err)
			}
			if text := err.Error(); !strings.Contains(text, c.want) || strings.Contains(text, wrong) || strings.Contains(text, "\x00") {
				t.Errorf("got %q, want %q", text, c.want)
			}
		})
	}
}

func TestBadSettingsAndEmptyClustersAreInputErrors(t *testing.T) {
	url, files := mockBroker{maxMetadata: 12}.start(t), testcert.New(t)
	addr := strings.TrimPrefix(url, "kafka://")
	for _, c := range []struct {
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
		{url, Options{CAFile: files.CA}, "TLS is off"},
		{url, Options{TLS: true, CAFile: files.Key}, "holds no PEM certificate"},
		{url, Options{TLS: true, CertFile: files.Cert}, "source.key_file"},
	} {
		_, err := Load(t.Context(), c.source, c.opts)
		if wantInputError(t, err, c.want); err != nil && strings.Contains(err.Error(), mockPassword) {
			t.Errorf("the password is in %q", err)
		}
	}
	for _, source := range []string{"kafka://", "kafka://127.0.0.1", "kafka://:1", "kafka://127.0.0.1:65536"} {
		_, err := parseAddress(source)
		wantInputError(t, err, "kafka://HOST:PORT")
	}
}
