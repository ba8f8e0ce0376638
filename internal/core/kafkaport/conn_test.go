package kafkaport

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/wait"
)

func requireClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if n, err := conn.Read(make([]byte, 1)); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the connection is open: read %d bytes, %v", n, err)
	}
}

func requireOpen(t *testing.T, conn net.Conn) {
	t.Helper()
	if resp := ask[*kmsg.ApiVersionsResponse](t, conn, kmsg.NewPtrApiVersionsRequest(), 0); len(resp.ApiKeys) == 0 {
		t.Errorf("the answer is %+v", resp)
	}
}

// rawFrame has a header with no client id, and then any bytes.
func rawFrame(key kmsg.Key, version int16, rest ...byte) []byte {
	const noClientID = -1
	frame := kbin.AppendInt32(nil, int32(headerBytes+2+len(rest)))
	frame = kbin.AppendInt16(frame, key.Int16())
	frame = kbin.AppendInt16(frame, version)
	frame = kbin.AppendInt32(frame, correlationID)
	frame = kbin.AppendInt16(frame, noClientID)
	return append(frame, rest...)
}

func badFrames() map[string][]byte {
	huge := binary.AppendUvarint(nil, math.MaxInt32)
	return map[string][]byte{
		"empty":                 {0, 0, 0, 0},
		"negative size":         {0xff, 0xff, 0xff, 0xff},
		"two gigabytes":         {0x7f, 0xff, 0xff, 0xff},
		"one byte too large":    binary.BigEndian.AppendUint32(nil, maxRequestBytes+1),
		"HTTP":                  []byte("GET / HTTP/1.1\r\n\r\n"),
		"unknown key":           rawFrame(999, 0),
		"negative key":          rawFrame(-1, 0),
		"unsupported request":   frameOf(kmsg.NewPtrJoinGroupRequest(), 0),
		"unsupported version":   rawFrame(kmsg.Metadata, 99),
		"negative version":      rawFrame(kmsg.Metadata, -1, 0, 0, 0, 0),
		"no body":               rawFrame(kmsg.Metadata, 1),
		"huge array":            rawFrame(kmsg.CreateTopics, 0, 0x7f, 0xff, 0xff, 0xff),
		"huge compact array":    rawFrame(kmsg.CreateTopics, 5, slices.Concat([]byte{0}, huge)...),
		"huge header tag count": rawFrame(kmsg.Metadata, 9, huge...),
		"huge body tag count":   rawFrame(kmsg.DescribeCluster, 0, slices.Concat([]byte{0, 0}, huge)...),
		"produce without acks":  frameOf(&kmsg.ProduceRequest{}, 3),
	}
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestABadFrameClosesOnlyItsConnectionAndAllocatesLittle(t *testing.T) {
	f := serve(t, Options{IOTimeout: time.Hour})
	bystander := f.dial(t)
	for name, frame := range badFrames() {
		t.Run(name, func(t *testing.T) {
			conn := f.dial(t)
			n := allocatedBy(func() {
				write(t, conn, frame)
				requireClosed(t, conn)
			})
			if n > 1<<20 {
				t.Errorf("%d bytes were allocated", n)
			}
			requireOpen(t, bystander)
		})
	}
}

func TestADeclaredSizeIsNotAllocated(t *testing.T) {
	n := allocatedBy(func() {
		h := header{restBytes: maxRequestBytes}
		_, err := h.readRest(bytes.NewReader([]byte("short")))
		if !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("the error is %v", err)
		}
	})
	if n > maxRequestBytes/8 {
		t.Errorf("%d bytes were allocated", n)
	}
}

func TestAPanicClosesOnlyItsConnection(t *testing.T) {
	// Every call to a nil controller panics.
	f := serve(t, Options{Controller: (*fakeController)(nil)})
	conn := f.dial(t)
	write(t, conn, frameOf(kmsg.NewPtrUnregisterBrokerRequest(), 0))
	requireClosed(t, conn)
	requireOpen(t, f.dial(t))
}

// pipeTo opens a connection in memory. It returns the client's end, and a function that waits for its close.
func pipeTo(t *testing.T, s *Server) (net.Conn, func() error) {
	client, server := net.Pipe()
	over := make(chan error, 1)
	go func() {
		defer server.Close()
		over <- s.answerRequests(t.Context(), server)
	}()
	t.Cleanup(func() { _ = client.Close() })
	return client, func() error { return <-over }
}

func TestIdleAndSlowClientsAreCutOff(t *testing.T) {
	request := frameOf(kmsg.NewPtrMetadataRequest(), 1)
	for name, test := range map[string]struct {
		sent  []byte
		after time.Duration
	}{
		"idle":           {nil, defaultIdleTimeout},
		"half a size":    {request[:2], defaultIOTimeout},
		"half a request": {request[:len(request)-1], defaultIOTimeout},
		"never reads":    {request, defaultIOTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, _ := newServer("a:1", Options{})
				began := time.Now()
				conn, over := pipeTo(t, s)
				if test.sent != nil {
					write(t, conn, test.sent)
				}
				err := over()
				if !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began).Round(time.Second) != test.after {
					t.Errorf("after %s: %v", time.Since(began), err)
				}
			})
		})
	}
}

func TestLargeRepliesTakeTurnsAndSmallOnesPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, c := newServer("a:1", Options{})
		c.create(t, "big", largeReplyPartitions+1)

		// No client reads its reply, so each keeps a slot.
		var conns []net.Conn
		for range largeSlots + 1 {
			conn, _ := pipeTo(t, s)
			write(t, conn, frameOf(kmsg.NewPtrMetadataRequest(), 1))
			synctest.Wait()
			conns = append(conns, conn)
		}

		last := conns[largeSlots]
		must(t, last.SetReadDeadline(time.Now().Add(time.Second)))
		if _, err := last.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("one reply too many was built: %v", err)
		}
		small, _ := pipeTo(t, s)
		requireOpen(t, small)

		// A client that goes away frees its slot.
		must(t, conns[0].Close())
		must(t, last.SetReadDeadline(time.Time{}))
		resp := &kmsg.MetadataResponse{Version: 1}
		receive(t, last, resp)
		if len(resp.Topics[0].Partitions) != largeReplyPartitions+1 {
			t.Errorf("the reply has %d partitions", len(resp.Topics[0].Partitions))
		}
	})
}

func TestABrokerWithNoMetadataDoesNotAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newServer("a:1", Options{})
		s.opts.View = metadata.NewState(0)
		conn, _ := pipeTo(t, s)
		if _, err := conn.Write(frameOf(kmsg.NewPtrMetadataRequest(), 1)); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("the request was read: %v", err)
		}
	})
}

func (c *connections) busy() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	busy := 0
	for _, since := range c.idleSince {
		if since.IsZero() {
			busy++
		}
	}
	return busy
}

func TestAFullServerClosesTheLongestIdleAndNeverABusyConnection(t *testing.T) {
	f := serve(t, Options{MaxConnections: 2})
	f.controller.vanish()
	// occupy sends a request that is never answered, and waits until so many connections are busy.
	occupy := func(conn net.Conn, total int) {
		write(t, conn, frameOf(&kmsg.DeleteTopicsRequest{TopicNames: []string{"a"}, TimeoutMillis: math.MaxInt32}, 0))
		ctx, cancel := context.WithTimeout(t.Context(), longTimeout)
		defer cancel()
		must(t, wait.Until(ctx, time.Millisecond, func() error {
			if f.server.conns.busy() < total {
				return errors.New("the request has not begun")
			}
			return nil
		}))
	}

	oldest := f.dial(t)
	older := f.dial(t)
	newer := f.dial(t)
	requireClosed(t, oldest)

	occupy(older, 1)
	occupy(newer, 2)
	requireClosed(t, f.dial(t))
}

func TestEveryAdvertisedVersionIsAnswered(t *testing.T) {
	conn := serve(t, Options{}).dial(t)
	keys := ask[*kmsg.ApiVersionsResponse](t, conn, kmsg.NewPtrApiVersionsRequest(), 3).ApiKeys
	if len(keys) == 0 {
		t.Fatal("nothing is advertised")
	}
	for _, key := range keys {
		req := kmsg.RequestForKey(key.ApiKey)
		if produce, ok := req.(*kmsg.ProduceRequest); ok {
			produce.Acks = 1
		}
		if key.MaxVersion > req.MaxVersion() {
			t.Errorf("kmsg does not know %s v%d", kmsg.NameForKey(key.ApiKey), key.MaxVersion)
		}
		for version := key.MinVersion; version <= key.MaxVersion; version++ {
			ask[kmsg.Response](t, conn, req, version)
		}
	}
}

func TestANewerClientIsToldInVersionZeroWhatToAskWith(t *testing.T) {
	conn := serve(t, Options{}).dial(t)
	write(t, conn, rawFrame(kmsg.ApiVersions, 99, 1, 2, 3))
	resp := kmsg.NewPtrApiVersionsResponse()
	receive(t, conn, resp)
	if resp.ErrorCode != kerr.UnsupportedVersion.Code || len(resp.ApiKeys) != 1 || resp.ApiKeys[0].MaxVersion != 4 {
		t.Errorf("the answer is %+v", resp)
	}
	requireOpen(t, conn)
}

// A recorder is a connection that keeps what is written to it.
type recorder struct {
	net.Conn
	written []byte
}

func (r *recorder) SetReadDeadline(time.Time) error  { return nil }
func (r *recorder) SetWriteDeadline(time.Time) error { return nil }

func (r *recorder) Write(b []byte) (int, error) {
	r.written = append(r.written, b...)
	return len(b), nil
}

// FuzzFrames calls exchange itself, since answerRequests would hide a panic.
func FuzzFrames(f *testing.F) {
	for _, frame := range badFrames() {
		f.Add(frame)
	}
	s, _ := newServer("a:1", Options{})
	for _, req := range sampleRequests() {
		f.Add(frameOf(req, 0))
		f.Add(frameOf(req, s.routes[req.Key()].maxVersion))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		s, c := newServer("a:1", Options{})
		c.create(t, "a", 2)
		var conn recorder
		if err := s.exchange(t.Context(), &conn, bytes.NewReader(input)); err != nil {
			if len(conn.written) > 0 {
				t.Fatalf("a reply came before %v", err)
			}
			return
		}

		size := int(binary.BigEndian.Uint32(conn.written))
		sameCorrelationID := bytes.Equal(conn.written[4:8], input[8:12])
		if size != len(conn.written)-sizeBytes || !sameCorrelationID {
			t.Fatalf("the reply's size or correlation id is wrong: %x", conn.written)
		}
	})
}

func sampleRequests() []kmsg.Request {
	name := "a"
	return []kmsg.Request{
		&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}},
		&kmsg.DescribeTopicPartitionsRequest{
			ResponsePartitionLimit: 1,
			Cursor:                 &kmsg.DescribeTopicPartitionsRequestCursor{Topic: name, Partition: 1},
		},
		&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{
			Topic:             "b",
			NumPartitions:     -1,
			ReplicationFactor: -1,
			ReplicaAssignment: []replicaAssignment{{Replicas: []int32{1}}},
		}}},
		&kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: 3}}},
		&kmsg.DeleteTopicsRequest{TopicNames: []string{name}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}},
		describeRequest(),
		editRequest(edit{Name: "cleanup.policy", Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("compact")}),
		&kmsg.ElectLeadersRequest{Topics: []kmsg.ElectLeadersRequestTopic{{Topic: name, Partitions: []int32{0}}}},
		&kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic:      name,
			Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{3, 1}}},
		}}},
		&kmsg.ListPartitionReassignmentsRequest{},
		quorumRequest(),
		&kmsg.ProduceRequest{Acks: 1, Topics: []kmsg.ProduceRequestTopic{{
			Topic:      name,
			Partitions: make([]kmsg.ProduceRequestTopicPartition, 1),
		}}},
		&kmsg.FetchRequest{Topics: []kmsg.FetchRequestTopic{{
			Topic:      name,
			Partitions: make([]kmsg.FetchRequestTopicPartition, 1),
		}}},
	}
}
