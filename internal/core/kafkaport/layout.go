package kafkaport

import (
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A scan counts the items of a request without decoding it. Two bytes of a request can become hundreds
// in memory, and kmsg has no limit of its own.
type scan struct {
	kbin.Reader
	version  int16
	flexible bool

	items   int // elements of lists, other than replicas, and tagged fields
	longest int // of the strings
}

// A field steps over one part of a request.
type field func(*scan)

// layoutOf describes the body of each request that has a route, in the versions of that route.
func layoutOf(key kmsg.Key) field {
	partitions := list(fixed(4))
	switch key {
	case kmsg.ApiVersions:
		return record(since(3, str), since(3, str))
	case kmsg.Metadata:
		return record(records(since(10, fixed(16)), str), since(4, fixed(1)), between(8, 10, fixed(1)), since(8, fixed(1)))
	case kmsg.DescribeCluster:
		return record(fixed(1), since(1, fixed(1)), since(2, fixed(1)))
	case kmsg.DescribeTopicPartitions:
		return record(records(str), fixed(4), nullable(record(str, fixed(4))))
	case kmsg.DescribeConfigs:
		return record(records(fixed(1), str, list(str)), since(1, fixed(1)), since(3, fixed(1)))
	case kmsg.ListPartitionReassignments:
		return record(fixed(4), records(str, partitions))
	case kmsg.DescribeQuorum:
		return record(records(str, records(fixed(4))))
	case kmsg.CreateTopics:
		return record(records(str, fixed(6), records(fixed(4), replicas), records(str, str)), fixed(4), since(1, fixed(1)))
	case kmsg.DeleteTopics:
		return record(between(0, 5, list(str)), since(6, records(str, fixed(16))), fixed(4))
	case kmsg.CreatePartitions:
		return record(records(str, fixed(4), records(replicas)), fixed(5))
	case kmsg.AlterConfigs:
		return record(records(fixed(1), str, records(str, str)), fixed(1))
	case kmsg.IncrementalAlterConfigs:
		return record(records(fixed(1), str, records(str, fixed(1), str)), fixed(1))
	case kmsg.ElectLeaders:
		return record(since(1, fixed(1)), records(str, partitions), fixed(4))
	case kmsg.AlterPartitionAssignments:
		return record(fixed(4), since(1, fixed(1)), records(str, records(fixed(4), replicas)))
	case kmsg.UnregisterBroker:
		return record(fixed(4))
	case kmsg.Produce:
		return record(since(3, str), fixed(6), records(str, records(fixed(4), blob)))
	case kmsg.Fetch:
		each := records(fixed(16), since(5, fixed(8)), since(9, fixed(4)), since(12, fixed(4)))
		return record(fixed(12), since(3, fixed(4)), since(4, fixed(1)), since(7, fixed(8)),
			records(str, each), since(7, records(str, partitions)), since(11, str))
	case kmsg.ListOffsets:
		each := records(fixed(12), between(0, 0, fixed(4)), since(4, fixed(4)))
		return record(fixed(4), since(2, fixed(1)), records(str, each), since(10, fixed(4)))
	case kmsg.FindCoordinator:
		return record(between(0, 3, str), since(1, fixed(1)), since(4, list(str)))
	case kmsg.InitProducerID:
		return record(str, fixed(4), since(3, fixed(10)))
	case kmsg.DescribeLogDirs:
		return record(records(str, partitions))
	}
	return nil
}

// length reads that of a list or of bytes. Null counts as empty.
func (s *scan) length() int {
	if s.flexible {
		return max(int(s.Uvarint())-1, 0)
	}
	return max(int(s.Int32()), 0)
}

func fixed(size int) field { return func(s *scan) { s.Span(size) } }
func blob(s *scan)         { s.Span(s.length()) }
func replicas(s *scan)     { s.Span(4 * s.length()) }

func str(s *scan) {
	if s.flexible {
		s.longest = max(s.longest, len(s.Span(s.length())))
	} else {
		s.Span(max(int(s.Int16()), 0))
	}
}

func list(element field) field {
	return func(s *scan) {
		for n := s.length(); n > 0 && s.Ok(); n-- {
			s.items++
			element(s)
		}
	}
}

func records(fields ...field) field { return list(record(fields...)) }

func record(fields ...field) field {
	return func(s *scan) {
		for _, f := range fields {
			f(s)
		}
		if !s.flexible {
			return
		}
		for n := s.Uvarint(); n > 0 && s.Ok(); n-- {
			s.Uvarint()
			s.items += 1 + len(s.Span(int(s.Uvarint())))/2 // it may hold tagged fields of its own
		}
	}
}

func nullable(f field) field {
	return func(s *scan) {
		if s.Int8() != -1 {
			f(s)
		}
	}
}

func since(first int16, f field) field { return between(first, math.MaxInt16, f) }

func between(first, last int16, f field) field {
	return func(s *scan) {
		if s.version >= first && s.version <= last {
			f(s)
		}
	}
}
