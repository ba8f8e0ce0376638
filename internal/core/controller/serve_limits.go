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
	// maxRequestItems bounds the topics, moves, names and configs of a request,
	// since an item of two bytes on the wire takes hundreds in memory.
	maxRequestItems = 1_000_000
	// Requests of more than largeRequestItems are decoded and answered one at a time.
	largeRequestItems = 10_000
)

// ServeOn registers the controller's service, with the items of each request counted before it is decoded.
func (c *Controller) ServeOn(server grpc.ServiceRegistrar) {
	largeSlot := make(chan struct{}, 1)
	desc := api.Controller_ServiceDesc

	desc.Methods = slices.Clone(desc.Methods)
	for i, m := range desc.Methods {
		desc.Methods[i].Handler = countUnary(m.Handler, largeSlot)
	}
	desc.Streams = slices.Clone(desc.Streams)
	for i, s := range desc.Streams {
		desc.Streams[i].Handler = countStream(s.Handler, largeSlot)
	}
	server.RegisterService(&desc, c)
}

func countUnary(handler grpc.MethodHandler, largeSlot chan struct{}) grpc.MethodHandler {
	return func(srv any, ctx context.Context, decode func(any) error, next grpc.UnaryServerInterceptor) (any, error) {
		call := &countedCall{ctx: ctx, decode: decode, largeSlot: largeSlot}
		defer call.end()
		return handler(srv, ctx, call.RecvMsg, next)
	}
}

func countStream(handler grpc.StreamHandler, largeSlot chan struct{}) grpc.StreamHandler {
	return func(srv any, stream grpc.ServerStream) error {
		call := &countedCall{ServerStream: stream, ctx: stream.Context(), decode: stream.RecvMsg, largeSlot: largeSlot}
		defer call.end()
		return handler(srv, call)
	}
}

// A countedCall receives the one request of a call.
type countedCall struct {
	grpc.ServerStream // is nil in a unary call

	ctx    context.Context
	decode func(any) error
	// largeSlot has room for one large request, which holds it until its call ends.
	largeSlot chan struct{}
	holdsSlot bool
}

func (c *countedCall) RecvMsg(into any) error {
	// A message without fields keeps all that it is given as unknown bytes.
	var raw emptypb.Empty
	if err := c.decode(&raw); err != nil {
		return err
	}
	encoded := raw.ProtoReflect().GetUnknown()

	req := into.(proto.Message)
	if err := c.admit(countItems(encoded, req.ProtoReflect().Descriptor())); err != nil {
		return err
	}
	if err := proto.Unmarshal(encoded, req); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return nil
}

// admit refuses a request of too many items, and makes a large one wait for its turn.
func (c *countedCall) admit(items int) error {
	if items > maxRequestItems {
		return status.Errorf(codes.InvalidArgument,
			"a request may hold %d topics, moves and configs, and this one has %d; split it", maxRequestItems, items)
	}
	if items <= largeRequestItems {
		return nil
	}

	select {
	case c.largeSlot <- struct{}{}:
		c.holdsSlot = true
		return nil
	case <-c.ctx.Done():
		return toStatus(c.ctx.Err())
	}
}

func (c *countedCall) end() {
	if c.holdsSlot {
		<-c.largeSlot
	}
}

// countItems counts the elements of lists and maps, except for numbers. It leaves malformed bytes to the decoder.
func countItems(encoded []byte, message protoreflect.MessageDescriptor) int {
	items := 0
	for len(encoded) > 0 {
		number, wireType, size := protowire.ConsumeField(encoded)
		if size < 0 {
			break
		}
		encodedField := encoded[:size]
		encoded = encoded[size:]

		field := message.Fields().ByNumber(number)
		if field == nil || wireType != protowire.BytesType {
			continue
		}
		if field.Cardinality() == protoreflect.Repeated && !field.IsPacked() {
			items++
		}
		if field.Message() != nil {
			_, _, tagSize := protowire.ConsumeTag(encodedField)
			value, _ := protowire.ConsumeBytes(encodedField[tagSize:])
			items += countItems(value, field.Message())
		}
	}
	return items
}
