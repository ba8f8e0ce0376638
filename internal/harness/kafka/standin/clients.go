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

// A clientPort answers the two requests that a bench's clients make.
type clientPort struct {
	broker *broker
	// topics is the image by name, and indexedAt the broker's count of changes when that was made.
	// The broker's mutex guards both.
	topics    map[string]*metalog.Topic
	indexedAt int64

	// idle has the connections to the controller that no request is using.
	idleMu sync.Mutex
	idle   []*wire.Client
}

func (b *broker) serveClients(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", b.config.Clients)
	if err != nil {
		return err
	}

	port := &clientPort{broker: b}
	handle := func(req kmsg.Request, body []byte) (kmsg.Response, error) {
		if err := req.ReadFrom(body); err != nil {
			return nil, err
		}
		if write, ok := req.(*kmsg.IncrementalAlterConfigsRequest); ok {
			return port.alterConfigs(ctx, write), nil
		}
		return port.metadata(req.(*kmsg.MetadataRequest)), nil
	}
	return serve(ctx, listener, handle, kmsg.Metadata, kmsg.IncrementalAlterConfigs)
}

func (p *clientPort) metadata(req *kmsg.MetadataRequest) kmsg.Response {
	p.broker.mu.Lock()
	defer p.broker.mu.Unlock()
	p.index()

	reply := &kmsg.MetadataResponse{ControllerID: wire.Nobody}
	for _, asked := range req.Topics {
		reply.Topics = append(reply.Topics, p.describe(asked.Topic))
	}
	return reply
}

// index brings the topics up to date.
// Like a real broker, it keeps those that a new controller on ZooKeeper has yet to tell it of.
func (p *clientPort) index() {
	b := p.broker
	if p.indexedAt == b.changes || len(b.image.Topics) < len(p.topics) {
		return
	}
	p.indexedAt = b.changes
	p.topics = map[string]*metalog.Topic{}
	for _, t := range b.image.Topics {
		p.topics[t.Name] = t
	}
}

func (p *clientPort) describe(name *string) kmsg.MetadataResponseTopic {
	if name == nil || p.topics[*name] == nil {
		return kmsg.MetadataResponseTopic{Topic: name, ErrorCode: kerr.UnknownTopicOrPartition.Code}
	}

	topic := kmsg.MetadataResponseTopic{Topic: name}
	for i, partition := range p.topics[*name].All() {
		topic.Partitions = append(topic.Partitions, kmsg.MetadataResponseTopicPartition{
			Partition:   i,
			Leader:      partition.Leader,
			LeaderEpoch: partition.LeaderEpoch,
		})
	}
	return topic
}

func (p *clientPort) alterConfigs(ctx context.Context, req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	var result kmsg.IncrementalAlterConfigsResponseResource
	if err := p.forward(ctx, req); err != nil {
		result.ErrorCode = kerr.UnknownServerError.Code
		result.ErrorMessage = new(err.Error())
	}
	return &kmsg.IncrementalAlterConfigsResponse{Resources: []kmsg.IncrementalAlterConfigsResponseResource{result}}
}

// forward has the controller make a write.
func (p *clientPort) forward(ctx context.Context, req *kmsg.IncrementalAlterConfigsRequest) error {
	client := p.takeClient()
	defer p.putClient(client)

	// On ZooKeeper a config never passes through the controller, so a block of producer ids stands in for it.
	if b := p.broker; b.config.onZooKeeper() {
		_, err := wire.AllocateProducerIDs(ctx, client, b.config.ID, b.epoch.Load())
		return err
	}
	return wire.Ask(ctx, client, req, func(reply *kmsg.IncrementalAlterConfigsResponse) int16 {
		if len(reply.Resources) == 0 {
			return kerr.UnknownServerError.Code
		}
		return reply.Resources[0].ErrorCode
	})
}

func (p *clientPort) takeClient() *wire.Client {
	p.idleMu.Lock()
	defer p.idleMu.Unlock()
	if len(p.idle) == 0 {
		return p.broker.quorum.Client()
	}
	last := len(p.idle) - 1
	client := p.idle[last]
	p.idle = p.idle[:last]
	return client
}

func (p *clientPort) putClient(client *wire.Client) {
	p.idleMu.Lock()
	defer p.idleMu.Unlock()
	p.idle = append(p.idle, client)
}
