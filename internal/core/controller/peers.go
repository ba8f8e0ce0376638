package controller

import (
	"context"
	"fmt"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/rpc"
)

// dialPeers prepares a connection to each other controller. None is made until there is something to ask.
func (c *Controller) dialPeers() error {
	for _, addr := range c.opts.Peers {
		conn, err := rpc.DialDroppable(addr, c.opts.TLS)
		if err != nil {
			return fmt.Errorf("the controller at %s: %w", addr, err)
		}
		c.peers = append(c.peers, conn)
	}
	return nil
}

func (c *Controller) closePeers() {
	for _, conn := range c.peers {
		_ = conn.Close()
	}
}

// askPeers returns the reports of the other controllers that answer within one check's time.
func (c *Controller) askPeers(ctx context.Context) []peerReport {
	ctx, cancel := context.WithTimeout(ctx, c.checkInterval())
	defer cancel()

	reports := make(chan peerReport, len(c.peers))
	var wg sync.WaitGroup
	for _, conn := range c.peers {
		wg.Go(func() {
			reply, err := api.NewControllerClient(conn).Reach(ctx, &api.ReachRequest{ClusterId: c.clusterID})
			if err == nil {
				reports <- decodePeerReport(reply)
			} else if status.Code(err) == codes.DeadlineExceeded {
				conn.Drop()
			}
		})
	}
	wg.Wait()
	close(reports)

	var answered []peerReport
	for report := range reports {
		answered = append(answered, report)
	}
	return answered
}

func decodePeerReport(reply *api.ReachReply) peerReport {
	report := peerReport{reach: reach{}, campaigning: reply.Campaigning, leads: reply.Leads}
	for _, incarnation := range reply.Incarnations {
		report.reach[incarnation] = true
	}
	return report
}
