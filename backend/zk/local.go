package zk

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf16"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/internal/host/jvm"
)

// A member's ports.
const (
	clientPort = iota
	quorumPort
	electionPort
	portsPerMember
)

const mainClass = "org.apache.zookeeper.server.quorum.QuorumPeerMain"

// A server that is electing refuses each client with a warning, which would cost more than the refusal.
const noisyLogger = "org.apache.zookeeper.server.NIOServerCnxn"

// Apache's and Homebrew's ZooKeeper log through logback, which with no configuration logs every request.
const logbackConfig = `<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%d [%thread] %level %logger{0} - %msg%n</pattern></encoder>
  </appender>
  <logger name="` + noisyLogger + `" level="ERROR"/>
  <root level="INFO"><appender-ref ref="out"/></root>
</configuration>
`

// local is an ensemble that kctl runs.
type local struct {
	members []backend.StoreMember // with absolute directories
	timeout time.Duration
	keys    int
	apart   bool
	// established is that of the Config.
	established bool
	tls         backend.TLSFiles
	runtime     func() (javaRuntime, error)
}

type javaRuntime struct {
	java      string
	version   jvm.Version
	zookeeper jvm.Install
}

func newLocal(c backend.Config, timeout time.Duration) (*local, error) {
	if n := len(c.Members); n > 0 && n%2 == 0 {
		return nil, fmt.Errorf("a ZooKeeper ensemble of %d is no safer than one of %d; use 1, 3 or 5 members", n, n-1)
	}
	l := &local{members: slices.Clone(c.Members), timeout: timeout, keys: c.Keys, apart: c.Apart, tls: c.MemberTLS}
	l.established = c.Established
	for i, m := range l.members {
		if len(m.Ports) < portsPerMember {
			return nil, fmt.Errorf("ZooKeeper member %d has %d ports and needs %d", i+1, len(m.Ports), portsPerMember)
		}
		var err error
		if l.members[i].Dir, err = filepath.Abs(m.Dir); err != nil {
			return nil, err
		}
	}
	l.runtime = sync.OnceValues(func() (r javaRuntime, err error) {
		if r.zookeeper, err = jvm.ZooKeeper().Find(c.Options[homeKey]); err != nil {
			return r, err
		} else if l.secured() && r.zookeeper.Source == "Debian" {
			return r, errors.New("Debian's ZooKeeper lacks the jars for TLS; run `kctl setup zookeeper`") //nolint:staticcheck // a name
		}
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		r.java, r.version, err = jvm.ZooKeeper().Java(ctx)
		return r, err
	})
	return l, nil
}

func (l *local) secured() bool { return l.tls != backend.TLSFiles{} }

func (l *local) servers() []string {
	var addrs []string
	for _, m := range l.members {
		addrs = append(addrs, m.Addr(clientPort))
	}
	return addrs
}

func configFile(m backend.StoreMember) string { return filepath.Join(m.Dir, "zoo.cfg") }

func dataDir(m backend.StoreMember) string { return filepath.Join(m.Dir, "data") }

// historyDir holds a member's snapshots and logs.
func historyDir(m backend.StoreMember) string { return filepath.Join(dataDir(m), "version-2") }

func (l *local) report(r *backend.Report, s modes.Settings) {
	t, n := tune(l.timeout, l.keys, s), int64(len(l.members))
	maps.Copy(r.Settings, t.config())
	t.advise(r)
	r.Settings["jvm_flags"] = strings.Join(t.jvmFlags(), " ")
	if l.secured() {
		r.Settings["tls"] = "true"
	}
	if n == 0 {
		return
	}
	r.Settings["members"] = fmt.Sprint(n)
	r.MemoryBytes, r.DiskBytes = n*t.memoryBytes(), n*t.diskBytes()
	if found, err := l.runtime(); err == nil { // and Check says why not
		r.Settings["version"] = found.zookeeper.Version
		r.Settings["source"] = found.zookeeper.Source
		if !l.apart { // or each host has its own
			r.Settings["java_version"] = found.version.Full
		}
	}
}

func (l *local) processes(s modes.Settings) ([]backend.Process, error) {
	found, err := l.runtime()
	if err != nil {
		return nil, err
	}
	used, damage, err := l.checkData()
	if err != nil {
		return nil, err
	}
	t := tune(l.timeout, l.keys, s)
	var processes []backend.Process
	for i, m := range l.members {
		logback := filepath.Join(m.Dir, "logback.xml")
		err := errors.Join(os.MkdirAll(dataDir(m), 0o700),
			ensureFile(filepath.Join(dataDir(m), "myid"), fmt.Sprintln(i+1)),
			ensureFile(configFile(m), l.zooConfig(m, t)),
			ensureFile(logback, logbackConfig))
		if err != nil {
			return nil, fmt.Errorf("writing the files of ZooKeeper member %d: %w", i+1, err)
		}
		processes = append(processes, backend.Process{Err: damage[i], Path: found.java, Args: append(t.jvmFlags(),
			// Once there is data to lose, a member that has none must not vote until it has copied it.
			"-Dzookeeper.db.autocreate="+strconv.FormatBool(!used),
			"-Dlogback.configurationFile="+logback,
			"-Dorg.slf4j.simpleLogger.showDateTime=true",
			"-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSS",
			"-Dorg.slf4j.simpleLogger.showShortLogName=true",
			"-Dorg.slf4j.simpleLogger.log."+noisyLogger+"=error",
			"-cp", found.zookeeper.Classpath, mainClass, configFile(m))})
	}
	return processes, nil
}

func (l *local) zooConfig(m backend.StoreMember, t tuning) string {
	config := t.config()
	config["dataDir"] = escapeProperty(dataDir(m))
	config["clientPortAddress"], config["clientPort"], _ = net.SplitHostPort(m.Addr(clientPort))
	if l.secured() {
		for _, ssl := range []string{"ssl.", "ssl.quorum."} {
			config[ssl+"keyStore.location"], config[ssl+"trustStore.location"] = escapeProperty(l.tls.KeyFile), escapeProperty(l.tls.CAFile)
			config[ssl+"keyStore.type"], config[ssl+"trustStore.type"], config[ssl+"clientAuth"] = "PEM", "PEM", "need"
			config[ssl+"hostnameVerification"] = "false" // all have the same certificate, and nobody else has one
		}
		config["sslQuorum"], config["serverCnxnFactory"] = "true", "org.apache.zookeeper.server.NettyServerCnxnFactory"
		config["secureClientPortAddress"], config["secureClientPort"] = config["clientPortAddress"], config["clientPort"]
		delete(config, "clientPortAddress")
		delete(config, "clientPort")
	}
	if len(l.members) > 1 {
		for i, peer := range l.members {
			config[fmt.Sprint("server.", i+1)] = fmt.Sprint(peer.Addr(quorumPort), ":", peer.Ports[electionPort])
		}
	}
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(config)) {
		fmt.Fprintf(&text, "%s=%s\n", key, config[key])
	}
	return text.String()
}

// escapeProperty writes a value for a Java properties file, which is Latin-1 with escapes.
func escapeProperty(value string) string {
	var text strings.Builder
	for _, unit := range utf16.Encode([]rune(value)) {
		if unit < ' ' || unit > '~' || unit == '\\' {
			fmt.Fprintf(&text, `\u%04x`, unit)
		} else {
			text.WriteByte(byte(unit))
		}
	}
	return text.String()
}

// ensureFile leaves a file alone if it is right, since a member that is starting may be reading it.
func ensureFile(path, content string) error {
	if old, err := os.ReadFile(path); err == nil && string(old) == content {
		return nil
	}
	return os.WriteFile(path, []byte(content), 0o600)
}
