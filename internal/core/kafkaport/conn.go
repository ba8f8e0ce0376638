package kafkaport

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
)

const (
	// A request of more bytes or items, or a Metadata reply of more partitions, needs one of the large slots.
	largeRequestBytes    = 64 << 10
	largeRequestItems    = 250
	largeReplyPartitions = maxPagePartitions
	// timePerReplyByte gives a client one more second for each megabyte of a reply.
	timePerReplyByte = time.Microsecond
)

// converse answers a connection's requests in order, and returns why it stopped.
func (s *Server) converse(ctx context.Context, conn net.Conn) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			s.opts.Log.Error("a Kafka request failed", "error", err, "stack", string(debug.Stack()))
		}
	}()
	// An empty view would tell the client that the cluster has no brokers and no topics.
	if !s.awaitView(ctx, func(img *metadata.Image, _ backend.Position) bool { return img.Cluster().ID != "" }) {
		return errors.New("the broker has no metadata yet")
	}
	in := bufio.NewReader(conn)
	for {
		_ = conn.SetReadDeadline(time.Now().Add(s.opts.IdleTimeout))
		if _, err := in.Peek(1); err != nil {
			return err
		}
		if err := s.exchange(ctx, conn, in); err != nil {
			return err
		}
		s.setIdleSince(conn, time.Now())
	}
}

// exchange reads one request and writes its reply.
func (s *Server) exchange(ctx context.Context, conn net.Conn, in io.Reader) error {
	_ = conn.SetReadDeadline(time.Now().Add(s.opts.IOTimeout))
	h, err := readHead(in)
	if err != nil {
		return err
	}
	r, known := s.routes[h.key]
	supported := known && h.version >= 0 && h.version <= r.maxVersion
	if !supported && h.key != kmsg.ApiVersions.Int16() {
		return fmt.Errorf("request %d (%s) in version %d is not supported", h.key, kmsg.NameForKey(h.key), h.version)
	}

	slot := largeSlot{slots: s.large}
	defer slot.release()
	if h.rest > largeRequestBytes {
		if err := slot.take(ctx, s.opts.IOTimeout); err != nil {
			return err
		}
		_ = conn.SetReadDeadline(time.Now().Add(s.opts.IOTimeout))
	}
	rest, err := h.readRest(in)
	if err != nil {
		return err
	}
	// Until now it counted as idle, so that clients that stall within a request make way too.
	s.setIdleSince(conn, time.Time{})
	if !supported {
		return s.write(conn, h.encodeReply(s.unsupportedVersion()))
	}
	req, body, items, err := h.measure(rest, r.layout)
	if err == nil && items > largeRequestItems {
		err = slot.take(ctx, s.opts.IOTimeout)
	}
	if err == nil {
		err = req.ReadFrom(body)
	}
	if err == nil && s.mayBeLarge(req) {
		err = slot.take(ctx, s.opts.IOTimeout)
	}
	if err != nil {
		return fmt.Errorf("%s request: %w", kmsg.NameForKey(h.key), err)
	}
	if produce, ok := req.(*kmsg.ProduceRequest); ok && produce.Acks == 0 {
		return errors.New("a producer that wants no reply can only be refused by closing, as Kafka does")
	}

	ctx, cancel := context.WithTimeout(ctx, timeoutOf(req))
	defer cancel()
	resp := r.answer(ctx, req)
	resp.SetVersion(h.version)
	return s.write(conn, h.encodeReply(resp))
}

// mayBeLarge says whether the reply to a small request grows with the cluster.
func (s *Server) mayBeLarge(req kmsg.Request) bool {
	switch req := req.(type) {
	case *kmsg.MetadataRequest:
		return s.metadataSize(req) > largeReplyPartitions
	case *kmsg.DescribeTopicPartitionsRequest:
		return len(req.Topics) == 0
	case *kmsg.ElectLeadersRequest:
		return req.Topics == nil
	case *kmsg.ListPartitionReassignmentsRequest:
		return req.Topics == nil
	case *kmsg.DescribeConfigsRequest:
		return len(req.Resources) > 1
	}
	return false
}

func (s *Server) write(conn net.Conn, frame []byte) error {
	_ = conn.SetWriteDeadline(time.Now().Add(s.opts.IOTimeout + time.Duration(len(frame))*timePerReplyByte))
	_, err := conn.Write(frame)
	return err
}

// A largeSlot is one exchange's leave to use much memory.
type largeSlot struct {
	slots chan struct{}
	held  bool
}

func (l *largeSlot) take(ctx context.Context, timeout time.Duration) error {
	if l.held {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	select {
	case l.slots <- struct{}{}:
		l.held = true
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w: it waited behind %d other large requests: %w", errPastLimit, largeSlots, ctx.Err())
	}
}

func (l *largeSlot) release() {
	if l.held {
		<-l.slots
	}
}
