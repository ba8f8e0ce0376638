package local

import (
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/kctl/kctl/backend"
)

// noisyLogger is silenced because a server that is electing refuses each client with a warning,
// which would cost more than the refusal.
const noisyLogger = "org.apache.zookeeper.server.NIOServerCnxn"

// logbackConfig is for Apache's and Homebrew's ZooKeeper. They log through logback,
// which with no configuration logs every request.
const logbackConfig = `<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%d [%thread] %level %logger{0} - %msg%n</pattern></encoder>
  </appender>
  <logger name="` + noisyLogger + `" level="ERROR"/>
  <root level="INFO"><appender-ref ref="out"/></root>
</configuration>
`

// loggingFlags configure both logback and slf4j-simple, since an installation may have either.
func loggingFlags(m backend.StoreMember) []string {
	return []string{
		"-Dlogback.configurationFile=" + logbackFile(m),
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSS",
		"-Dorg.slf4j.simpleLogger.showShortLogName=true",
		"-Dorg.slf4j.simpleLogger.log." + noisyLogger + "=error",
	}
}

// ConfigFile returns the path of a member's zoo.cfg.
func ConfigFile(m backend.StoreMember) string { return filepath.Join(m.Dir, "zoo.cfg") }

func logbackFile(m backend.StoreMember) string { return filepath.Join(m.Dir, "logback.xml") }

func dataDir(m backend.StoreMember) string { return filepath.Join(m.Dir, "data") }

// DatabaseDir returns the directory of a member's snapshots and transaction logs.
func DatabaseDir(m backend.StoreMember) string { return filepath.Join(dataDir(m), "version-2") }

// writeFiles writes all that a member reads as it starts.
func (e *Ensemble) writeFiles(member int) error {
	m := e.members[member]
	if err := os.MkdirAll(dataDir(m), 0o700); err != nil {
		return err
	}
	if err := ensureFile(filepath.Join(dataDir(m), "myid"), fmt.Sprintln(member+1)); err != nil {
		return err
	}
	if err := ensureFile(ConfigFile(m), formatProperties(e.zooConfig(m))); err != nil {
		return err
	}
	return ensureFile(logbackFile(m), logbackConfig)
}

// ensureFile leaves a file alone if it is right, since a member that is starting may be reading it.
func ensureFile(path, content string) error {
	old, err := os.ReadFile(path)
	if err == nil && string(old) == content {
		return nil
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

// zooConfig returns the properties of a member's zoo.cfg.
func (e *Ensemble) zooConfig(m backend.StoreMember) map[string]string {
	config := e.tuning.config()
	config["dataDir"] = escapeProperty(dataDir(m))

	address, port, _ := net.SplitHostPort(m.Addr(ClientPort))
	if usesTLS(e.config) {
		config["secureClientPortAddress"] = address
		config["secureClientPort"] = port
		addTLS(config, e.config.MemberTLS)
	} else {
		config["clientPortAddress"] = address
		config["clientPort"] = port
	}

	if len(e.members) > 1 {
		for i, peer := range e.members {
			config[fmt.Sprint("server.", i+1)] = fmt.Sprintf("%s:%d", peer.Addr(QuorumPort), peer.Ports[ElectionPort])
		}
	}
	return config
}

// addTLS has both clients and peers prove themselves by certificate.
func addTLS(config map[string]string, files backend.TLSFiles) {
	config["sslQuorum"] = "true"
	config["serverCnxnFactory"] = "org.apache.zookeeper.server.NettyServerCnxnFactory"
	for _, ssl := range []string{"ssl.", "ssl.quorum."} {
		config[ssl+"keyStore.location"] = escapeProperty(files.KeyFile)
		config[ssl+"keyStore.type"] = "PEM"
		config[ssl+"trustStore.location"] = escapeProperty(files.CAFile)
		config[ssl+"trustStore.type"] = "PEM"
		config[ssl+"clientAuth"] = "need"
		// All of the cluster's processes have the same certificate, and nobody else has one.
		config[ssl+"hostnameVerification"] = "false"
	}
}

func formatProperties(properties map[string]string) string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		fmt.Fprintf(&text, "%s=%s\n", key, properties[key])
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
