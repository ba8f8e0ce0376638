package metadata

import (
	"bufio"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/kctl/kctl/backend"
)

// A lineWriter writes the lines of a dump, field by field, as text or as JSON.
// There may be millions of lines, so it appends to one buffer and does not use reflection.
type lineWriter struct {
	w    *bufio.Writer
	json bool
	line []byte
}

func (l *lineWriter) begin(at backend.Position, record string) {
	format := "%d:%d %s"
	if l.json {
		format = `{"epoch":%d,"offset":%d,"record":%q`
	}
	l.line = fmt.Appendf(l.line[:0], format, at.Epoch, at.Seq, record)
}

func (l *lineWriter) end() {
	if l.json {
		l.write("}")
	}
	l.write("\n")
	_, _ = l.w.Write(l.line) // A failure is reported by flush.
}

func (l *lineWriter) flush() error { return l.w.Flush() }

func (l *lineWriter) write(parts ...string) {
	for _, part := range parts {
		l.line = append(l.line, part...)
	}
}

func (l *lineWriter) key(name string) {
	if l.json {
		l.write(`,"`, name, `":`)
	} else {
		l.write(" ", name, "=")
	}
}

func (l *lineWriter) number(name string, n int64) {
	l.key(name)
	l.line = strconv.AppendInt(l.line, n, 10)
}

// text quotes a value that would not read as one word. Outside JSON it leaves an empty value out.
func (l *lineWriter) text(name, value string) {
	switch {
	case strings.ContainsFunc(value, needsQuoting):
		quoted, _ := json.Marshal(value) // Every string can be encoded.
		l.key(name)
		l.line = append(l.line, quoted...)
	case l.json:
		l.key(name)
		l.write(`"`, value, `"`)
	case value != "":
		l.key(name)
		l.write(value)
	}
}

func needsQuoting(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }

func (l *lineWriter) object(name string, values map[string]string) {
	encoded, _ := json.Marshal(values) // Every map of strings can be encoded.
	l.key(name)
	l.line = append(l.line, encoded...)
}

// brokers lists some of a partition's replicas.
func (l *lineWriter) brokers(name string, p *Partition, set Set) {
	var buffer [MaxReplicas]BrokerID
	l.key(name)
	l.write("[")
	for i, id := range p.AppendBrokers(buffer[:0], set) {
		if i > 0 {
			l.write(",")
		}
		l.line = strconv.AppendInt(l.line, int64(id), 10)
	}
	l.write("]")
}
