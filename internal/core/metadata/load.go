package metadata

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/kctl/kctl/backend"
)

// ReadSnapshot builds an image from a snapshot's chunks. For bad bytes its error wraps backend.ErrUnusable.
// An error from the source of the chunks is returned as it is.
func ReadSnapshot(chunks iter.Seq2[[]byte, error]) (*Image, error) {
	r := snapshotReader{loader: newLoader()}
	number := 0
	for chunk, err := range chunks {
		if err != nil {
			return nil, err
		}
		number++
		if err := r.read(chunk); err != nil {
			return nil, unusable(fmt.Sprintf("snapshot chunk %d", number), err)
		}
	}

	if !r.ended {
		return nil, unusable("snapshot", errors.New("it is truncated"))
	}
	return r.loader.finish()
}

// A snapshotReader loads a snapshot's chunks, and checks that they are complete and in order.
type snapshotReader struct {
	loader *loader
	sum    uint32
	ended  bool
}

func (r *snapshotReader) read(chunk []byte) error {
	records, err := openChunk(chunk)
	if err != nil {
		return err
	}
	if r.ended {
		return errors.New("it follows the end")
	}
	if !startsWith(records, kindEnd) {
		r.sum = chainSum(r.sum, chunk)
		return r.loader.add(records)
	}

	r.ended = true
	end, ok := r.loader.peek(records)
	if !ok || end.sum != r.sum {
		return errors.New("chunks before it are missing or out of order")
	}
	return nil
}

// readEntries builds an image from stored entries, in any order.
func readEntries(entries iter.Seq2[backend.Entry, error]) (*Image, error) {
	l := newLoader()
	var waiting [][]byte // holds the partitions that came before their topic
	for e, err := range entries {
		if err != nil {
			return nil, err
		}
		records, err := openChunk(e.Value)
		if err != nil {
			return nil, unusable("key "+e.Key, err)
		}
		if l.lacksTopicOf(records) {
			waiting = append(waiting, slices.Clone(records))
			continue
		}
		if err := l.add(records); err != nil {
			return nil, unusable("key "+e.Key, err)
		}
	}

	for _, records := range waiting {
		if err := l.add(records); err != nil {
			return nil, unusable("a partition's key", err)
		}
	}
	return l.finish()
}

func unusable(what string, err error) error {
	return fmt.Errorf("%w: %s: %w", backend.ErrUnusable, what, err)
}

func startsWith(records []byte, k kind) bool { return len(records) > 0 && kind(records[0]) == k }

// A loader builds a new image. A topic's record comes before its partitions, and may show only partitions
// that exist, so the loader keeps each topic hidden until all records are in.
type loader struct {
	applier applier
	decoder decoder
	topics  []TopicRecord // holds the records as they were stored
}

func newLoader() *loader { return &loader{applier: applier{img: NewImage()}} }

// peek decodes the first of some records without applying it. The result is valid until the loader is next used.
func (l *loader) peek(records []byte) (*decoder, bool) {
	l.decoder.reset(records)
	ok := l.decoder.next()
	return &l.decoder, ok
}

// lacksTopicOf says whether the records are of a partition whose topic has yet to come.
func (l *loader) lacksTopicOf(records []byte) bool {
	if !startsWith(records, kindUse) {
		return false
	}
	use, ok := l.peek(records)
	return ok && l.applier.img.byID[use.topicID] == nil
}

func (l *loader) add(records []byte) error {
	d := &l.decoder
	d.reset(records)
	for d.next() {
		if d.kind == kindTopic {
			l.topics = append(l.topics, d.topic)
			d.topic.Count = 0
		}
		if err := l.applier.apply(d); err != nil {
			return err
		}
	}
	return d.err()
}

// finish shows the topics, and returns the image.
func (l *loader) finish() (*Image, error) {
	for _, r := range l.topics {
		if err := l.applier.setTopic(r); err != nil {
			return nil, unusable("the stored metadata", err)
		}
	}
	l.applier.closeTopic()
	return l.applier.img, nil
}
