package node

import (
	"context"
	"net"
	"sync"

	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/kafkaport"
	"github.com/kctl/kctl/internal/spec"
)

func (n *node) kafkaServer() server {
	ctx, stop := context.WithCancel(context.Background())
	serve := func(listener net.Listener) error { return n.serveKafka(ctx, listener) }
	return server{key: "kafka_listen", addr: n.self.KafkaListen, serve: serve, stop: stop}
}

func (n *node) serveKafka(ctx context.Context, listener net.Listener) error {
	defer listener.Close()
	controller, err := admin.New(n.cfg)
	if err != nil {
		n.log.Error("cannot serve Kafka's clients", "error", err)
		return err
	}
	defer controller.Close()

	// The brokers hear of each new controller at once, which spares the client from searching for it.
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	announce := func(id int32, epoch int64) { controller.Announce(admin.Controller{ID: id, Epoch: epoch}) }
	wg.Go(func() { n.brokers.OnController(ctx, announce) })

	// As in Kafka, clients wait until the broker has been unfenced. Before that, its view may lack every topic,
	// or name the broker's last incarnation as a leader.
	if err := n.brokers.AwaitServing(ctx); err != nil {
		return err
	}

	port := kafkaport.New(kafkaport.Options{
		Broker:          n.self.ID,
		View:            n.brokers.View().State,
		Controller:      controller,
		Voters:          n.controllerAddrs(),
		SharedLog:       n.cfg.Target.Mode.Pull,
		UncleanElection: n.cfg.Controller.UncleanElection,
		Log:             n.log,
	})
	return port.Serve(ctx, listener)
}

func (n *node) controllerAddrs() map[int32]string {
	addrs := map[int32]string{}
	for _, peer := range n.cfg.Nodes {
		if peer.Has(spec.RoleController) && peer.Addr() != "" {
			addrs[peer.ID] = peer.Addr()
		}
	}
	return addrs
}
