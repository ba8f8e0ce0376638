package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/internal/wait"
)

// A server refuses a session by just hanging up. This file finds out why, from what the servers answer to srvr.

// diagnoseDelay runs until a new session is granted, and keeps its diagnosis up to date.
// It ends the session if the user's servers keep rejecting the client.
func (s *Session) diagnoseDelay() {
	// One rejection proves nothing, since a server also hangs up as it stops or elects a leader.
	const mostRejections = 2
	c := s.client
	waiting := func() bool { return s.life.Err() == nil && s.library.SessionID() == 0 }

	rejections := 0
	logged := ""
	for wait.For(s.life, time.Second) && waiting() {
		diagnosis := c.Diagnose(s.life)
		if !waiting() {
			return
		}
		s.update(func() { s.diagnosis = diagnosis })
		if diagnosis.Error() != logged {
			logged = diagnosis.Error()
			c.log.Warn("cannot get a session", "error", diagnosis)
		}

		if diagnosis.rejected && c.config.External {
			rejections++
		} else {
			rejections = 0
		}
		if rejections == mostRejections {
			s.end(diagnosis)
		}
	}
}

// A Diagnosis is an error that says, server by server, why no session is granted.
type Diagnosis struct {
	text string
	// rejected says that waiting will not help: some server turns the client away, and no other answers it.
	rejected bool
}

func (d Diagnosis) Error() string { return d.text }

// Diagnose asks every server. It names servers that have the same problem together.
func (c *Client) Diagnose(ctx context.Context) Diagnosis {
	var problems []string
	serversWith := map[string][]string{}
	var someRejects, someAnswers bool
	for i, status := range c.Statuses(ctx) {
		p := c.problemOf(status)
		if p.rejectsClient {
			someRejects = true
		} else if status.Answered() {
			someAnswers = true
		}

		if serversWith[p.text] == nil {
			problems = append(problems, p.text)
		}
		serversWith[p.text] = append(serversWith[p.text], c.config.Addrs[i])
	}

	var sentences []string
	for _, text := range problems {
		sentences = append(sentences, "ZooKeeper at "+strings.Join(serversWith[text], ",")+": "+text)
	}
	return Diagnosis{text: strings.Join(sentences, ". "), rejected: someRejects && !someAnswers}
}

// A problem is why one server grants no session.
type problem struct {
	text          string
	rejectsClient bool // as opposed to being down, or not yet ready
}

func rejection(text string) problem { return problem{text: text, rejectsClient: true} }

const (
	tlsKeys      = modes.CAFileKey + ", " + modes.CertFileKey + " and " + modes.KeyFileKey
	notZooKeeper = "does not answer as ZooKeeper does; check " + ConnectKey
)

func (c *Client) problemOf(status Status) problem {
	const tlsAlert = "\x15\x03"
	switch {
	case !status.Answered():
		return c.problemOfConnection(status.err)
	case strings.Contains(status.text, "not currently serving"):
		return problem{text: "runs but has no quorum; start the other servers"}
	case status.Mode() != "" || strings.Contains(status.text, "whitelist"):
		return problem{text: "runs but grants no session; see its log"}
	case strings.HasPrefix(status.text, tlsAlert):
		return rejection("speaks TLS; set " + tlsKeys)
	}
	return rejection(notZooKeeper)
}

// problemOfConnection is for a server that has said nothing. err is nil if it closed the connection cleanly.
func (c *Client) problemOfConnection(err error) problem {
	const hangsUp = "hangs up at once; " +
		"if this host has used up the server's maxClientCnxns (60 by default), raise that in zoo.cfg"
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	opErr, isOpErr := errors.AsType[*net.OpError](err)
	netErr, isNetErr := errors.AsType[net.Error](err)
	hungUp := err == nil || IsAny(err, io.EOF, syscall.ECONNRESET, syscall.EPIPE)

	switch {
	case notTLS:
		return rejection(notZooKeeper)
	case untrusted:
		return rejection(fmt.Sprintf("%v; check %s and the names in %s", err, modes.CAFileKey, ConnectKey))
	case isOpErr && opErr.Op == "remote error": // The server has sent a TLS alert.
		return rejection(fmt.Sprintf("%v; check %s", err, tlsKeys))
	case hungUp && c.config.TLS != nil:
		return rejection(hangsUp + "; or else its port takes no TLS, or not this " + modes.CertFileKey)
	case hungUp:
		return rejection(hangsUp + "; if its port takes only TLS, set " + tlsKeys)
	case isNetErr && netErr.Timeout():
		return problem{text: "does not answer; check that it runs and that no firewall is in the way"}
	case isOpErr:
		return problem{text: fmt.Sprintf("%v; check that it runs at this address", opErr.Err)}
	}
	return problem{text: err.Error()}
}
