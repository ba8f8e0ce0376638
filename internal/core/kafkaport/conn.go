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

// timePerReplyByte gives a client one more second for each megabyte of a reply.
const timePerReplyByte = time.Microsecond

// answerRequests answers a connection's requests in order, and returns why it stopped.
func (s *Server) answerRequests(ctx context.Context, conn net.Conn) (err error) {
	// A bug that one request runs into must not take the broker down.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			s.opts.Log.Error("a Kafka request failed", "error", err, "stack", string(debug.Stack()))
		}
	}()

	// An empty view would tell the client that the cluster has no brokers and no topics.
	hasMetadata := func(img *metadata.Image, _ backend.Position) bool { return img.Cluster().ID != "" }
	if !s.awaitView(ctx, hasMetadata) {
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
		s.conns.markIdle(conn)
	}
}

// exchange reads one request and writes its reply.
func (s *Server) exchange(ctx context.Context, conn net.Conn, in io.Reader) error {
	_ = conn.SetReadDeadline(time.Now().Add(s.opts.IOTimeout))
	h, err := readHeader(in)
	if err != nil {
		return err
	}
	// ApiVersions is answered in any version, since that is how a client learns which versions there are.
	r, known := s.routes[h.key]
	supported := known && h.version >= 0 && h.version <= r.maxVersion
	if !supported && h.key != kmsg.ApiVersions.Int16() {
		return fmt.Errorf("request %d (%s) in version %d is not supported", h.key, kmsg.NameForKey(h.key), h.version)
	}

	slot := &largeSlot{slots: s.largeSlots, timeout: s.opts.IOTimeout}
	defer slot.release()
	if h.restBytes > largeRequestBytes {
		if err := slot.take(ctx); err != nil {
			return err
		}
		_ = conn.SetReadDeadline(time.Now().Add(s.opts.IOTimeout))
	}
	rest, err := h.readRest(in)
	if err != nil {
		return err
	}
	// Until now the connection has counted as idle, so that a client that stalls within a request makes way too.
	s.conns.markBusy(conn)

	if !supported {
		return s.write(conn, h.encodeReply(s.unsupportedVersion()))
	}
	req, err := s.decode(ctx, h, rest, slot)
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

// decode decodes a supported request. It takes the slot if the request or its reply will need much memory.
func (s *Server) decode(ctx context.Context, h header, rest []byte, slot *largeSlot) (kmsg.Request, error) {
	req := kmsg.RequestForKey(h.key)
	req.SetVersion(h.version)

	body, items, err := measure(req, rest, s.routes[h.key].layout)
	if err != nil {
		return nil, err
	}
	if items > largeRequestItems {
		if err := slot.take(ctx); err != nil {
			return nil, err
		}
	}

	if err := req.ReadFrom(body); err != nil {
		return nil, err
	}
	if s.replyMayBeLarge(req) {
		if err := slot.take(ctx); err != nil {
			return nil, err
		}
	}
	return req, nil
}

func (s *Server) write(conn net.Conn, frame []byte) error {
	timeout := s.opts.IOTimeout + time.Duration(len(frame))*timePerReplyByte
	_ = conn.SetWriteDeadline(time.Now().Add(timeout))
	_, err := conn.Write(frame)
	return err
}
