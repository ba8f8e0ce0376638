package launch

import (
	"fmt"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/host"
)

// A fetched Kafka logs through slf4j-simple and a distribution through Log4j 2. Both are set up,
// to start each line with the same stamp.
const (
	simpleLogger = "-Dorg.slf4j.simpleLogger."
	javaStamp    = "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"
)

// withStartLoggers adds the loggers that say when a server has started.
func withStartLoggers(loggers []string) []string {
	return append([]string{"kafka.server.KafkaRaftServer", "kafka.server.KafkaServer"}, loggers...)
}

func rootLevel(loggers []string) string {
	if loggers == nil {
		return "info"
	}
	return "warn"
}

func loggingFlags(log4jPath string, loggers []string) []string {
	flags := []string{
		"-Dlog4j2.configurationFile=" + log4jPath,
		simpleLogger + "showDateTime=true",
		simpleLogger + "dateTimeFormat=" + javaStamp,
		simpleLogger + "defaultLogLevel=" + rootLevel(loggers),
	}
	for _, name := range withStartLoggers(loggers) {
		flags = append(flags, simpleLogger+"log."+name+"=info")
	}
	return flags
}

func log4jProperties(loggers []string) map[string]string {
	p := map[string]string{
		"appender.out.type":              "Console",
		"appender.out.name":              "out",
		"appender.out.layout.type":       "PatternLayout",
		"appender.out.layout.pattern":    "%d{" + javaStamp + "} [%t] %p %c - %m%n",
		"rootLogger.level":               rootLevel(loggers),
		"rootLogger.appenderRef.out.ref": "out",
	}
	for i, name := range withStartLoggers(loggers) {
		p[fmt.Sprintf("logger.l%d.name", i)] = name
		p[fmt.Sprintf("logger.l%d.level", i)] = "info"
	}
	return p
}

// Logs follows what some nodes log, through their restarts.
type Logs map[int32]*host.Tail

// Logs returns logs that begin with each node's latest process.
func (c *Cluster) Logs() Logs {
	logs := Logs{}
	for _, n := range c.Nodes {
		tail := c.fleet.Log(n.name())
		logs[n.ID] = &tail
	}
	return logs
}

// Read visits the stamped lines that are new. A log that cannot be read has none.
func (l Logs) Read(visit func(node int32, at time.Time, line string)) {
	for node, tail := range l {
		_ = tail.Read(func(line string) {
			stamp, rest, _ := strings.Cut(line, " ")
			at, err := time.Parse(time.RFC3339, stamp)
			if err == nil {
				visit(node, at, rest)
			}
		})
	}
}
