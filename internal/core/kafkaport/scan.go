package kafkaport

import (
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
)

// A scan counts the items of a request without decoding it. Two bytes of a request can become hundreds
// in memory, and kmsg has no limit of its own.
type scan struct {
	kbin.Reader
	version int16
	// flexible says that the version has compact lengths and tagged fields.
	flexible bool

	// items counts tagged fields, and the elements of all lists but those of replicas.
	items         int
	longestString int
}

// length reads the length of a list or of bytes. Null counts as empty.
func (s *scan) length() int {
	if s.flexible {
		return max(int(s.Uvarint())-1, 0)
	}
	return max(int(s.Int32()), 0)
}

func (s *scan) skipTaggedFields() {
	count := s.Uvarint()
	for i := uint32(0); i < count && s.Ok(); i++ {
		s.Uvarint() // This skips the tag.
		size := int(s.Uvarint())
		value := s.Span(size)
		// The value may hold tagged fields of its own, of two bytes each.
		s.items += 1 + len(value)/2
	}
}

// A field steps over one part of a request. The functions below are fields, or build them from other fields.
type field func(*scan)

// fixed is a field of so many bytes.
func fixed(size int) field {
	return func(s *scan) { s.Span(size) }
}

// blob is bytes after their length.
func blob(s *scan) { s.Span(s.length()) }

// replicas is a list of broker ids. They take no more room in memory than on the wire, and so are not items.
func replicas(s *scan) { s.Span(4 * s.length()) }

// str is a string, which may be null. Only in a flexible version can it be too long.
func str(s *scan) {
	if !s.flexible {
		s.Span(max(int(s.Int16()), 0))
		return
	}
	text := s.Span(s.length())
	s.longestString = max(s.longestString, len(text))
}

func list(element field) field {
	return func(s *scan) {
		count := s.length()
		for i := 0; i < count && s.Ok(); i++ {
			s.items++
			element(s)
		}
	}
}

// record is some fields in a row. In a flexible version tagged fields follow them.
func record(fields ...field) field {
	return func(s *scan) {
		for _, f := range fields {
			f(s)
		}
		if s.flexible {
			s.skipTaggedFields()
		}
	}
}

// records is a list of records.
func records(fields ...field) field { return list(record(fields...)) }

// nullable is a field after a byte that says whether it is there.
func nullable(f field) field {
	return func(s *scan) {
		present := s.Int8() != -1
		if present {
			f(s)
		}
	}
}

// since is a field that a version has added.
func since(first int16, f field) field { return between(first, math.MaxInt16, f) }

// between is a field that only some versions have.
func between(first, last int16, f field) field {
	return func(s *scan) {
		if s.version >= first && s.version <= last {
			f(s)
		}
	}
}
