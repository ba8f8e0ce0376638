package node

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/rpc"
)

// A server is one of the node's ports.
type server struct {
	key   string // is the config key of the address
	addr  string // is empty if the port is turned off
	serve func(net.Listener) error
	stop  func() // makes serve return
}

// serve starts the node's servers, and returns a function that stops them and waits.
func (n *node) serve() (stop func(), err error) {
	var wg sync.WaitGroup
	var started []server
	stop = func() {
		for _, s := range slices.Backward(started) {
			s.stop()
		}
		wg.Wait()
	}

	for _, s := range []server{n.rpcServer(), n.metricsServer(), n.kafkaServer()} {
		if s.addr == "" {
			continue
		}
		listener, err := net.Listen("tcp", s.addr)
		if err != nil {
			stop()
			return nil, fmt.Errorf("node %d: %s: %w", n.self.ID, s.key, err)
		}
		started = append(started, s)
		wg.Go(func() {
			err := s.serve(listener)
			n.log.Debug("stopped serving", "port", s.key, "reason", err)
		})
	}
	return stop, nil
}

func (n *node) rpcServer() server {
	s := rpc.NewServer(n.tls)
	api.RegisterNodeServer(s, n)
	if n.controller != nil {
		n.controller.ServeOn(s)
	}
	if n.brokers != nil {
		api.RegisterBrokerServer(s, n.brokers)
	}
	return server{key: "listen", addr: n.self.Listen, serve: s.Serve, stop: s.Stop}
}

func (n *node) metricsServer() server {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector())
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if n.controller != nil {
		registry.MustRegister(n.controller.Collectors()...)
	}
	if n.brokers != nil {
		registry.MustRegister(n.brokers.Collectors()...)
	}

	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", n.health)
	s := &http.Server{
		Handler:      routes,
		ReadTimeout:  10 * time.Second,
		WriteTimeout: time.Minute,
		IdleTimeout:  2 * time.Minute,
	}
	stop := func() { _ = s.Close() }
	return server{key: "metrics_listen", addr: n.self.MetricsListen, serve: s.Serve, stop: stop}
}
