package standin

import (
	"context"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/kraft/wire"
)

// A desk answers the two requests that a bench's clients make.
type desk struct {
	*broker
	// topics is the image by name, as of so many changes. The broker's mutex guards both.
	topics  map[string]*metalog.Topic
	indexed int64

	idleMu sync.Mutex
	idle   []*wire.Client
}

func (b *broker) serveClients(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", b.Clients)
	if err != nil {
		return err
	}
	d := &desk{broker: b}
	handle := func(req kmsg.Request, body []byte) (kmsg.Response, error) {
		if err := req.ReadFrom(body); err != nil {
			return nil, err
		}
		if write, ok := req.(*kmsg.IncrementalAlterConfigsRequest); ok {
			return d.forward(ctx, write), nil
		}
		return d.metadata(req.(*kmsg.MetadataRequest)), nil
	}
	return serve(ctx, listener, handle, kmsg.Metadata, kmsg.IncrementalAlterConfigs)
}

func (d *desk) metadata(req *kmsg.MetadataRequest) kmsg.Response {
	d.mu.Lock()
	defer d.mu.Unlock()
	// Like a real broker, it keeps the topics that a new controller on ZooKeeper has yet to tell it of.
	if d.indexed != d.changes && len(d.image.Topics) >= len(d.topics) {
		d.topics, d.indexed = map[string]*metalog.Topic{}, d.changes
		for _, t := range d.image.Topics {
			d.topics[t.Name] = t
		}
	}
	reply := &kmsg.MetadataResponse{ControllerID: wire.Nobody}
	for _, asked := range req.Topics {
		topic := kmsg.MetadataResponseTopic{Topic: asked.Topic, ErrorCode: kerr.UnknownTopicOrPartition.Code}
		if asked.Topic != nil && d.topics[*asked.Topic] != nil {
			topic.ErrorCode = 0
			for i, p := range d.topics[*asked.Topic].All() {
				topic.Partitions = append(topic.Partitions, kmsg.MetadataResponseTopicPartition{Partition: i, Leader: p.Leader, LeaderEpoch: p.LeaderEpoch})
			}
		}
		reply.Topics = append(reply.Topics, topic)
	}
	return reply
}

// forward has the controller make a write. On ZooKeeper a config never passes through it, so a block of producer ids stands in.
func (d *desk) forward(ctx context.Context, req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	client := d.quorum.Client()
	d.idleMu.Lock()
	if n := len(d.idle); n > 0 {
		client, d.idle = d.idle[n-1], d.idle[:n-1]
	}
	d.idleMu.Unlock()

	reply := &kmsg.IncrementalAlterConfigsResponse{Resources: make([]kmsg.IncrementalAlterConfigsResponseResource, 1)}
	var err error
	if d.ZooKeeper != nil {
		_, err = wire.AllocateProducerIDs(ctx, client, d.ID, d.epoch.Load())
	} else {
		err = wire.Ask(ctx, client, req, func(got *kmsg.IncrementalAlterConfigsResponse) int16 {
			if len(got.Resources) == 0 {
				return kerr.UnknownServerError.Code
			}
			return got.Resources[0].ErrorCode
		})
	}
	if err != nil {
		reply.Resources[0].ErrorCode, reply.Resources[0].ErrorMessage = kerr.UnknownServerError.Code, new(err.Error())
	}
	d.idleMu.Lock()
	defer d.idleMu.Unlock()
	d.idle = append(d.idle, client)
	return reply
}
