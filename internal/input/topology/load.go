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

// The limits on input.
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

// Load reads a topology from a path, from "-" or from kafka://HOST:PORT. An error wraps an
// *InputError unless ctx ended, or a cluster could not be reached or refused to answer.
func Load(ctx context.Context, source string, opts Options) (*Listing, error) {
	if strings.Contains(source, "://") {
		return loadLive(ctx, source, opts)
	}
	return readSource(ctx, source, opts.Stdin, readListing)
}

// A parser reads a whole input.
type parser[T any] func(context.Context, io.Reader) (T, error)

// readSource parses a path or "-", and names it in an error.
func readSource[T any](ctx context.Context, source string, stdin io.Reader, parse parser[T]) (T, error) {
	type outcome struct {
		value T
		err   error
	}

	// Nothing can interrupt a read from a terminal or a pipe, so after a cancellation this goroutine
	// is not waited for. It ends when that read returns.
	done := make(chan outcome, 1)
	go func() {
		value, err := openAndParse(ctx, source, stdin, parse)
		done <- outcome{value, err}
	}()

	var result outcome
	select {
	case result = <-done:
	case <-ctx.Done():
	}

	// A cancellation also makes the parser fail, and must not be taken for a mistake in the input.
	var zero T
	if ctx.Err() != nil {
		return zero, ctx.Err()
	}
	if result.err != nil {
		return zero, fmt.Errorf("%s: %w", nameOfSource(source), result.err)
	}
	return result.value, nil
}

func nameOfSource(source string) string {
	if source == "-" {
		return "standard input"
	}
	return source
}

func openAndParse[T any](ctx context.Context, source string, stdin io.Reader, parse parser[T]) (T, error) {
	r, err := open(source, stdin)
	if err != nil {
		var zero T
		return zero, err
	}
	defer r.Close()
	return parse(ctx, r)
}

func open(source string, stdin io.Reader) (io.ReadCloser, error) {
	if source == "-" {
		if stdin == nil {
			return nil, inputErrorf(noLine, "there is none to read")
		}
		return io.NopCloser(stdin), nil
	}

	if info, err := os.Stat(source); err == nil && info.Size() > maxInputBytes {
		return nil, &InputError{Cause: errTooLarge}
	}
	f, err := os.Open(source)
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		// The path is dropped here, since readSource names it.
		return nil, &InputError{Cause: pathError.Err}
	}
	return f, err
}

func readListing(ctx context.Context, r io.Reader) (*Listing, error) {
	found, err := scan(ctx, r, reassignmentPlan)
	if err != nil {
		return nil, suggestLiveCluster(err)
	}
	chosen := found.closestToCluster()
	if chosen == nil {
		return nil, suggestLiveCluster(found.whyNoPartitions())
	}
	return chosen.listing()
}

func suggestLiveCluster(err error) error {
	return fmt.Errorf("%w (kctl can also ask the cluster itself: give kafka://HOST:PORT)", err)
}

// closestToCluster returns the part of the input that best describes the cluster as it stands, with a warning
// for each part that it ignores. It returns nil if no part has partitions.
func (r *scanResult) closestToCluster() *collection {
	var candidates []*collection
	for _, c := range []*collection{r.listed, r.currentPlan, r.unheadedPlan, r.proposedPlan} {
		if c.rowCount > 0 {
			candidates = append(candidates, c)
		}
	}
	if len(candidates) == 0 {
		return nil
	}

	chosen := candidates[0]
	for _, ignored := range candidates[1:] {
		chosen.warnings.add(ignored.firstLine, "took %s and ignored %s", chosen.description, ignored.description)
	}
	if chosen == r.proposedPlan {
		chosen.warnings.add(chosen.firstLine, "took %s, as the current assignment is not given", chosen.description)
	}
	return chosen
}
