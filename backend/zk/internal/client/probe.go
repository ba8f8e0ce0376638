package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kctl/kctl/backend/internal/modes"
)

// probeTimeout rides out an election, and leaves time to hang up within the 10 s that [backend.Prober] allows.
const probeTimeout = 7 * time.Second

// Findings are what the servers have said of themselves.
type Findings struct {
	SessionTimeout time.Duration // as granted
	Version        string        // empty if not known
	Voters         int           // 0 if not known
}

// Probe opens a session, and asks the servers about themselves. It writes no znode.
func (c *Client) Probe(ctx context.Context) (Findings, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, probeTimeout, fmt.Errorf("waited %v", probeTimeout))
	defer cancel()
	conn, err := c.Control.Await(ctx)
	for errors.Is(err, modes.ErrTransient) {
		conn, err = c.Control.Await(ctx)
	}
	if err != nil {
		return Findings{}, err
	}

	// The servers may keep any of the rest to themselves.
	membership, _ := Read(ctx, c.Control, "/zookeeper/config", GetData)
	findings := Findings{
		SessionTimeout: conn.socket.sessionTimeout,
		Voters:         strings.Count(string(membership.Data), ":participant"),
	}
	var versions []string
	for _, status := range c.Statuses(ctx) {
		if version := status.version(); version != "" {
			versions = append(versions, version)
		}
		if status.Mode() == "standalone" {
			findings.Voters = 1
		}
	}
	slices.Sort(versions)
	findings.Version = strings.Join(slices.Compact(versions), ", ")
	return findings, nil
}

// A Status is what one server answers to srvr, the only four-letter word that a stock server allows.
type Status struct {
	text string
	err  error // why there is no text
}

// Answered says whether the server said anything at all.
func (s Status) Answered() bool { return s.text != "" }

// Mode returns "leader", "follower" or "standalone", for example. It is empty for a server that is not serving.
func (s Status) Mode() string { return s.field("Mode") }

func (s Status) version() string {
	version, _, _ := strings.Cut(s.field("Zookeeper version"), "-")
	return version
}

func (s Status) field(name string) string {
	for line := range strings.Lines(s.text) {
		if value, ok := strings.CutPrefix(line, name+": "); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// Statuses asks every server at once, and gives each a second to answer.
func (c *Client) Statuses(ctx context.Context) []Status {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()

	statuses := make([]Status, len(c.config.Addrs))
	var asking sync.WaitGroup
	for i, addr := range c.config.Addrs {
		asking.Go(func() {
			statuses[i] = c.Status(ctx, addr)
			if ctx.Err() != nil {
				statuses[i].err = context.DeadlineExceeded
			}
		})
	}
	asking.Wait()
	return statuses
}

// Status asks one server, for as long as ctx lasts.
func (c *Client) Status(ctx context.Context, addr string) Status {
	conn, tcp, err := c.connect(ctx, addr)
	if err != nil {
		return Status{err: err}
	}
	defer tcp.Close()
	stop := context.AfterFunc(ctx, func() { _ = tcp.Close() })
	defer stop()

	_, _ = io.WriteString(conn, "srvr\n") // If this fails, so does the read.
	text, err := io.ReadAll(io.LimitReader(conn, 4096))
	return Status{text: string(text), err: err}
}
