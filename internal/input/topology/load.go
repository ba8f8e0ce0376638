package topology

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/core/metadata"
)

// Limits on input.
const (
	maxInputBytes = 2 << 30
	// maxLineBytes bounds a line of text, and one value in a JSON document, whose lines may be longer.
	maxLineBytes = 1 << 20
	// maxPartitions bounds both the count of partitions and their numbers.
	maxPartitions = metadata.MaxTopicPartitions
	maxBrokers    = 100_000
)

// A Format is the kind of input that a Listing came from.
type Format string

// The formats.
const (
	FormatDescribe Format = "describe"     // kafka-topics.sh --describe
	FormatKcat     Format = "kcat"         // kcat -L
	FormatKcatJSON Format = "kcat-json"    // kcat -L -J
	FormatTable    Format = "table"        // rows below a header that names their columns
	FormatPlan     Format = "reassignment" // kafka-reassign-partitions.sh
	FormatLive     Format = "kafka"        // a cluster's answer to a metadata request
)

// A Listing is a topology that a cluster can be created with, and what else its source said.
type Listing struct {
	Topology *Topology
	Format   Format
	// Leaderless and UnderReplicated count partitions that were so in the source. One may be both.
	Leaderless      int
	UnderReplicated int
	// Warnings say what was odd, and what was done about it. There are a few of each kind at most.
	Warnings []string
}

// Options says how to reach a source that is not a file.
type Options struct {
	Stdin io.Reader // for the source "-"

	// The rest is for kafka://.
	TLS               bool
	CAFile            string // instead of the system's roots
	CertFile, KeyFile string // for a cluster that asks for a client certificate
	SASL              string // "", PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, in either case
	User, Password    string
	Timeout           time.Duration // for the whole exchange; 30 s if zero
}

// An InputError is the fault of a file or of a setting, so trying again cannot help.
type InputError struct {
	Line  int // from 1, or 0 if no one line is at fault
	Cause error
}

func (e *InputError) Error() string { return atLine(e.Line) + e.Cause.Error() }
func (e *InputError) Unwrap() error { return e.Cause }

func inputErrorf(line int, format string, args ...any) error {
	return &InputError{line, fmt.Errorf(format, args...)}
}

func atLine(line int) string {
	if line == 0 {
		return ""
	}
	return fmt.Sprintf("line %d: ", line)
}

// Load reads a topology from a path, from "-" or from kafka://HOST:PORT. An error wraps an
// *InputError unless ctx ended, or a cluster could not be reached or refused to answer.
func Load(ctx context.Context, source string, opts Options) (*Listing, error) {
	if strings.Contains(source, "://") {
		return loadLive(ctx, source, opts)
	}
	return readSource(ctx, source, opts.Stdin, readListing)
}

// readSource reads a path or "-", and names it in an error.
func readSource[T any](ctx context.Context, source string, stdin io.Reader, read func(context.Context, io.Reader) (T, error)) (none T, _ error) {
	var result T
	// Nothing can interrupt a read from a terminal or a pipe, so after a cancellation this goroutine
	// is not waited for. It ends when that read returns.
	done := make(chan error, 1)
	go func() {
		r, err := open(source, stdin)
		if err == nil {
			result, err = read(ctx, r)
			r.Close()
		}
		done <- err
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
	}
	switch {
	case ctx.Err() != nil:
		return none, ctx.Err()
	case err == nil:
		return result, nil
	case source == "-":
		source = "standard input"
	}
	return none, fmt.Errorf("%s: %w", source, err)
}

func open(path string, stdin io.Reader) (io.ReadCloser, error) {
	if path == "-" {
		if stdin == nil {
			return nil, inputErrorf(0, "there is none to read")
		}
		return io.NopCloser(stdin), nil
	}
	if info, err := os.Stat(path); err == nil && info.Size() > maxInputBytes {
		return nil, &InputError{Cause: errTooLarge}
	}
	f, err := os.Open(path)
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, &InputError{Cause: e.Err} // the caller names the path
	}
	return f, err
}

// readListing takes the part of the input that is closest to the cluster as it stands.
func readListing(ctx context.Context, r io.Reader) (*Listing, error) {
	const otherWay = "%w (kctl can also ask the cluster itself: give kafka://HOST:PORT)"
	found, err := scan(ctx, r, false)
	if err != nil {
		return nil, fmt.Errorf(otherWay, err)
	}
	var chosen *collection
	for _, c := range []*collection{found.listed, found.current, found.plain, found.proposed} {
		switch {
		case c.rows == 0:
		case chosen == nil:
			chosen = c
		default:
			chosen.warn(c.firstLine, "took %s and ignored %s", chosen.what, c.what)
		}
	}
	switch chosen {
	case nil:
		return nil, fmt.Errorf(otherWay, found.nothing())
	case found.proposed:
		chosen.warn(chosen.firstLine, "took %s, as the current assignment is not given", chosen.what)
	}
	return chosen.listing()
}
