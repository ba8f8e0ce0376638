package controller

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/kctl/kctl/internal/core/api"
)

const (
	// maxRequestItems bounds the topics, moves, names and configs of a request, since two bytes of
	// one become hundreds in memory.
	maxRequestItems = 1_000_000
	// Requests of more items are decoded and answered one at a time.
	largeRequestItems = 10_000
)

// ServeOn registers the controller's service, with the items of each request counted before it is decoded.
func (c *Controller) ServeOn(server grpc.ServiceRegistrar) {
	large := make(chan struct{}, 1)
	desc := api.Controller_ServiceDesc
	desc.Methods, desc.Streams = slices.Clone(desc.Methods), slices.Clone(desc.Streams)
	for i, m := range desc.Methods {
		desc.Methods[i].Handler = func(srv any, ctx context.Context, decode func(any) error, in grpc.UnaryServerInterceptor) (any, error) {
			call := &countedCall{ctx: ctx, decode: decode, large: large}
			defer call.end()
			return m.Handler(srv, ctx, call.RecvMsg, in)
		}
	}
	for i, s := range desc.Streams {
		desc.Streams[i].Handler = func(srv any, stream grpc.ServerStream) error {
			call := &countedCall{ServerStream: stream, ctx: stream.Context(), decode: stream.RecvMsg, large: large}
			defer call.end()
			return s.Handler(srv, call)
		}
	}
	server.RegisterService(&desc, c)
}

// A countedCall receives the one request of a call.
type countedCall struct {
	grpc.ServerStream // nil in a unary call
	ctx               context.Context
	decode            func(any) error
	large             chan struct{}
	holdsLarge        bool
}

func (c *countedCall) RecvMsg(into any) error {
	var raw emptypb.Empty // keeps every field as bytes
	if err := c.decode(&raw); err != nil {
		return err
	}
	req, encoded := into.(proto.Message), raw.ProtoReflect().GetUnknown()
	switch items := countItems(encoded, req.ProtoReflect().Descriptor()); {
	case items > maxRequestItems:
		return status.Errorf(codes.InvalidArgument, "a request may hold %d topics, moves and configs, and this one has %d; split it",
			maxRequestItems, items)
	case items > largeRequestItems:
		select {
		case c.large <- struct{}{}:
			c.holdsLarge = true
		case <-c.ctx.Done():
			return toStatus(c.ctx.Err())
		}
	}
	if err := proto.Unmarshal(encoded, req); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return nil
}

func (c *countedCall) end() {
	if c.holdsLarge {
		<-c.large
	}
}

// countItems counts the elements of lists and maps, except for numbers. It leaves malformed bytes to the decoder.
func countItems(encoded []byte, message protoreflect.MessageDescriptor) (items int) {
	for len(encoded) > 0 {
		number, kind, size := protowire.ConsumeField(encoded)
		if size < 0 {
			break
		}
		if field := message.Fields().ByNumber(number); field != nil && kind == protowire.BytesType {
			if field.Cardinality() == protoreflect.Repeated && !field.IsPacked() {
				items++
			}
			if field.Message() != nil {
				_, _, tag := protowire.ConsumeTag(encoded)
				value, _ := protowire.ConsumeBytes(encoded[tag:])
				items += countItems(value, field.Message())
			}
		}
		encoded = encoded[size:]
	}
	return items
}
