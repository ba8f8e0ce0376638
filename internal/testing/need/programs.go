package need

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/jvm"
)

const (
	// SSHD is the server that [SSH] looks for. It runs only by its absolute path.
	SSHD = "/usr/sbin/sshd"
	// Python is the interpreter that [KafkaPython] looks at.
	// It is the system's own, since only that one sees the packages that apt installs.
	Python = "/usr/bin/python3"
)

// ZooKeeper says that a test starts ZooKeeper.
func ZooKeeper(tb testing.TB) {
	tb.Helper()
	require(tb, "ZooKeeper", findZooKeeper())
}

// PostgreSQL says that a test starts PostgreSQL.
func PostgreSQL(tb testing.TB) {
	tb.Helper()
	var err error
	if packaged, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(packaged) == 0 {
		err = findPrograms("postgresql", "initdb")
	}
	require(tb, "PostgreSQL", err)
}

// Backend says that a test runs a backend or a target, such as "etcd" or "zk:log". It is for a test that has a
// subtest for each: only a subtest that needs a missing program is skipped.
func Backend(tb testing.TB, target string) {
	tb.Helper()
	name, _, _ := strings.Cut(target, ":")
	if name == "zk" || target == "kafka:zk" {
		ZooKeeper(tb)
	}
	if name == "postgres" {
		PostgreSQL(tb)
	}
	if name == "kafka" {
		Kafka(tb)
	}
}

// Kafka says that a test runs Kafka's server or tools, in either version that `kctl setup kafka` fetches.
func Kafka(tb testing.TB) {
	tb.Helper()
	require(tb, "Kafka", findKafka())
}

// SSH says that a test runs OpenSSH's client and server.
func SSH(tb testing.TB) {
	tb.Helper()
	require(tb, "OpenSSH", findPrograms("openssh-client openssh-server", "ssh", "ssh-keygen", SSHD))
}

// Kcat says that a test runs kcat.
func Kcat(tb testing.TB) {
	tb.Helper()
	require(tb, "kcat", findPrograms("kcat", "kcat"))
}

// KafkaPython says that a test runs [Python] with the package kafka.
func KafkaPython(tb testing.TB) {
	tb.Helper()
	require(tb, "Python's kafka package", findKafkaPython())
}

// Each of these searches starts a process, so it is made only once.
var (
	findZooKeeper = sync.OnceValue(func() error { return findJava(jvm.ZooKeeper()) })
	findKafka     = sync.OnceValue(func() error { return findJava(jvm.Kafka(), jvm.KafkaZK()) })

	findKafkaPython = sync.OnceValue(func() error {
		if _, err := host.Run(context.Background(), "", Python, "-c", "import kafka"); err != nil {
			return errors.New(Python + " cannot import it; run `sudo apt-get install python3-kafka`")
		}
		return nil
	})
)

func findJava(programs ...jvm.Program) error {
	for _, program := range programs {
		if _, _, err := program.Java(context.Background()); err != nil {
			return err
		}
		if _, err := program.Find(""); err != nil {
			return err
		}
	}
	return nil
}

func findPrograms(debianPackages string, programs ...string) error {
	for _, program := range programs {
		if _, err := host.LookPath(program); err != nil {
			return fmt.Errorf("%s is not installed; run `sudo apt-get install %s`", program, debianPackages)
		}
	}
	return nil
}
