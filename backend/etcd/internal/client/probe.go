package client

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend/internal/modes"
)

const (
	// probeTimeout outlasts an election on stock servers.
	probeTimeout = 6 * time.Second
	// stragglerTimeout is how long the other endpoints get once one has answered.
	stragglerTimeout = time.Second
)

var errNoAnswer = errors.New("no answer in time")

// A Server is what one endpoint says of itself. A field is zero if the endpoint does not tell it.
type Server struct {
	Addr    string
	Version string
	Alarms  string
	// These are the database's, in bytes.
	Size, SizeInUse, Quota int64

	member int
}

// Findings are the result of asking every endpoint.
type Findings struct {
	Servers  []Server // those that serve: at least one
	Failures []string // why each of the others does not
	Voters   int      // 0 if not known
}

// Probe is Poll for a Client that has made no call yet. It also counts the voting members,
// and routes the Client to a server that answers.
func (c *Client) Probe(ctx context.Context, key Range) (Findings, error) {
	findings, err := c.Poll(ctx, key)
	if err != nil {
		return Findings{}, err
	}
	serving := findings.Servers[0].member
	c.startAt(serving)
	findings.Voters = c.countVoters(ctx, serving)
	return findings, nil
}

// countVoters returns 0 if the member does not say. Some releases of etcd tell only root.
func (c *Client) countVoters(ctx context.Context, member int) int {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout/2)
	defer cancel()
	var list *pb.MemberListResponse
	_, _ = c.callMember(ctx, member, controlConn, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		list, err = pb.NewClusterClient(conn).MemberList(ctx, &pb.MemberListRequest{})
		return err
	})

	voters := 0
	for _, m := range list.GetMembers() {
		if !m.GetIsLearner() {
			voters++
		}
	}
	return voters
}

// Poll asks every endpoint until one serves, none ever can, or probeTimeout is up.
// An endpoint serves if it answers a linearizable read of key.
func (c *Client) Poll(ctx context.Context, key Range) (Findings, error) {
	servers, errs := c.askAll(ctx, key)
	var findings Findings
	for member, err := range errs {
		if err != nil {
			findings.Failures = append(findings.Failures, describeProbeFailure(err))
			continue
		}
		findings.Servers = append(findings.Servers, servers[member])
	}
	if len(findings.Servers) > 0 {
		return findings, nil
	}

	failures := strings.Join(findings.Failures, "; ")
	if ctx.Err() != nil {
		return Findings{}, fmt.Errorf("%w: %s", context.Cause(ctx), failures)
	}
	return Findings{}, errors.New(failures)
}

// askAll returns a Server or an error for each member.
func (c *Client) askAll(ctx context.Context, key Range) ([]Server, []error) {
	// The timeouts cancel ctx and set no deadline. The servers would report a deadline too, and so hide the cause.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	giveUp := func() { cancel(errNoAnswer) }
	timeout := time.AfterFunc(probeTimeout, giveUp)
	defer timeout.Stop()

	servers := make([]Server, len(c.conns))
	errs := make([]error, len(c.conns))
	var oneServes atomic.Bool
	var asking sync.WaitGroup
	for member := range c.conns {
		asking.Go(func() {
			servers[member], errs[member] = c.keepAsking(ctx, member, key, &oneServes)
			if errs[member] == nil {
				oneServes.Store(true)
				time.AfterFunc(stragglerTimeout, giveUp)
			}
		})
	}
	asking.Wait()
	return servers, errs
}

// keepAsking asks a member again after each transient error, for as long as no other member serves.
func (c *Client) keepAsking(ctx context.Context, member int, key Range, oneServes *atomic.Bool) (Server, error) {
	var backoff modes.Backoff
	var earlierFailure error
	for {
		server, err := c.ask(ctx, member, key)
		switch {
		case err == nil:
			return server, nil
		case ctx.Err() != nil && earlierFailure != nil:
			return Server{}, earlierFailure // That says more than that time ran out.
		case ctx.Err() != nil:
			return Server{}, fmt.Errorf("etcd at %s: %w", c.config.Addrs[member], err)
		case !errors.Is(err, modes.ErrTransient) || oneServes.Load():
			return Server{}, err
		}

		if !backoff.Wait(ctx) {
			return Server{}, err
		}
		earlierFailure = err
	}
}

// ask reads key first, which proves a quorum and the user's access, and that the member has caught up.
func (c *Client) ask(ctx context.Context, member int, key Range) (Server, error) {
	var status *pb.StatusResponse
	_, err := c.callMember(ctx, member, controlConn, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := pb.NewKVClient(conn).Range(ctx, key.Request())
		if err != nil {
			return err
		}
		status, err = pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
		if isAny(err, rpctypes.ErrPermissionDenied) {
			return nil // Some releases of 3.5 and 3.6 tell only root.
		}
		return err
	})
	if err != nil {
		return Server{}, err
	}

	s := Server{
		Addr:      c.config.Addrs[member],
		Version:   status.GetVersion(),
		Alarms:    strings.Join(status.GetErrors(), ", "),
		Size:      status.GetDbSize(),
		SizeInUse: status.GetDbSizeInUse(),
		Quota:     cmp.Or(status.GetDbSizeQuota(), c.quotas[member].Load()), // Status has it from 3.6 on.
		member:    member,
	}
	if s.Size == 0 || s.Quota == 0 {
		gauges := c.readGauges(ctx, s.Addr)
		s.Size = cmp.Or(s.Size, gauges["etcd_mvcc_db_total_size_in_bytes"])
		s.SizeInUse = cmp.Or(s.SizeInUse, gauges["etcd_mvcc_db_total_size_in_use_in_bytes"])
		s.Quota = cmp.Or(s.Quota, gauges["etcd_server_quota_backend_bytes"])
		c.quotas[member].Store(s.Quota)
	}
	if s.Quota < 0 { // The quota is turned off.
		s.Quota = math.MaxInt64
	}
	return s, nil
}

// readGauges reads a server's /metrics. It returns nothing if the server serves none on this address.
func (c *Client) readGauges(ctx context.Context, addr string) map[string]int64 {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout/2)
	defer cancel()
	scheme := "http"
	if c.config.TLS != nil {
		scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+addr+"/metrics", nil)
	if err != nil {
		return nil
	}

	transport := http.Transport{
		TLSClientConfig:   c.config.TLS.Clone(),
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, addr string) (net.Conn, error) { return c.dial(ctx, addr) },
	}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return nil
	}
	defer reply.Body.Close()

	gauges := map[string]int64{}
	lines := bufio.NewScanner(io.LimitReader(reply.Body, 16<<20))
	for lines.Scan() {
		name, text, _ := strings.Cut(lines.Text(), " ")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			gauges[name] = int64(value)
		}
	}
	return gauges
}

// Count makes one try at counting keys, on a server that Poll has found.
func (c *Client) Count(ctx context.Context, server Server, keys Range) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request := keys.Request()
	request.CountOnly = true

	var reply *pb.RangeResponse
	_, err := c.callMember(ctx, server.member, dataConn, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		reply, err = pb.NewKVClient(conn).Range(ctx, request)
		return err
	})
	return reply.GetCount(), err
}
