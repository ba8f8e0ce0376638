package serverprops_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/kctl/kctl/internal/input/serverprops"
)

func read(t *testing.T, text string) (*serverprops.File, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "server.properties")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return serverprops.Read(path)
}

func mustRead(t *testing.T, text string) *serverprops.File {
	t.Helper()
	file, err := read(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestNoListenerPathAddressOrSecretIsKept(t *testing.T) {
	file := mustRead(t, `
listeners=SASL_SSL://kafka-7.example.com:9093
log.dirs=/var/lib/kafka
zookeeper.connect=zk-1.example.com:2181
ssl.keystore.password=hunter2
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
   password="hunter2";
ssl.keystore.key=-----BEGIN PRIVATE KEY-----
MIIEvQIBADANhunter2
num.io.threads=16
`)
	want := &serverprops.File{
		Name:  "server.properties",
		Taken: map[string]string{"num.io.threads": "16"},
		Ignored: []string{
			"listeners", "log.dirs", "sasl.jaas.config", "ssl.keystore.key", "ssl.keystore.password", "zookeeper.connect",
		},
	}
	if diff := cmp.Diff(want, file); diff != "" {
		t.Error(diff)
	}
}

func TestEachSideTakesItsOwnTimersAndTheSharedSettings(t *testing.T) {
	file := mustRead(t, "zookeeper.session.timeout.ms=6000\nbroker.session.timeout.ms=5000\nmin.insync.replicas=2\n")

	kraft := file.For(serverprops.KRaft)
	want := "map[broker.session.timeout.ms:5000 min.insync.replicas:2] [zookeeper.session.timeout.ms]"
	if got := fmt.Sprint(kraft.Taken, kraft.Ignored); got != want {
		t.Errorf("KRaft gets %s, want %s", got, want)
	}
	zooKeeper := file.For(serverprops.ZooKeeper)
	if got := serverprops.Duration(zooKeeper.Taken, serverprops.ZooKeeperSession); got != 6*time.Second {
		t.Errorf("ZooKeeper's session is %v", got)
	}
	if got := serverprops.Duration(kraft.Taken, serverprops.FetchTimeout); got != 2*time.Second {
		t.Errorf("the fetch timeout that was not given is %v", got)
	}
}

func TestAFileAsUsersSaveItGivesTheSameSettings(t *testing.T) {
	const clean = "zookeeper.session.timeout.ms=6000\nunclean.leader.election.enable=true\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	variants := map[string]string{
		"Windows":        "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":         utf16,
		"Latin-1":        "# f\xfcr Z\xfcrich\n" + clean,
		"colons":         strings.ReplaceAll(clean, "=", ": "),
		"tabs":           strings.ReplaceAll(clean, "=", "\t"),
		"spaces":         "  " + strings.NewReplacer("=", " = ", "\n", "  \n\n").Replace(clean),
		"quotes":         strings.NewReplacer("=", `="`, "\n", "\"\n").Replace(clean),
		"upper case":     strings.ToUpper(clean),
		"a title":        "Production brokers\n\n" + clean,
		"an older value": "zookeeper.session.timeout.ms=18000\n" + clean,
	}
	want := mustRead(t, clean)
	for name, text := range variants {
		if diff := cmp.Diff(want, mustRead(t, text)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	causes := map[string]string{
		"":                                          "has none of Kafka's settings",
		"KAFKA_NUM_IO_THREADS=8":                    "has none of Kafka's settings",
		"zookeeper.session.timeout.ms=6s":           "zookeeper.session.timeout.ms must be a whole number",
		"num.io.threads=${env:hunter2}":             "num.io.threads must be a whole number",
		"num.io.threads=8 # hunter2":                "num.io.threads must be a whole number",
		"num.io.threads=0":                          "must be from 1 to 1024, not 0",
		"zookeeper.session.timeout.ms=6":            "must be from 100 to 3600000, not 6",
		"unclean.leader.election.enable=yes":        "must be true or false",
		"num.io.threads=8\nNUM.IO.THREADS=9":        "is given as both 8 and 9",
		"broker.session.timeout.ms=2000":            "broker.heartbeat.interval.ms is 2000, and must be less",
		"num.io.threads=\\u12":                      "invalid unicode literal",
		strings.Repeat("# a long comment\n", 1<<16): "over the limit of 1 MiB",
	}
	for text, cause := range causes {
		_, err := read(t, text)
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want %q", text, err, cause)
		}
	}
}
