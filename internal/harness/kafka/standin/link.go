package standin

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
)

// routes serves the harness's requests.
func (b *broker) routes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("/digest/{next}", b.serveDigest)
	routes.HandleFunc("/status", b.serveStatus)
	return routes
}

// serveDigest answers once the broker has applied everything below an offset.
func (b *broker) serveDigest(w http.ResponseWriter, r *http.Request) {
	want, err := strconv.ParseInt(r.PathValue("next"), 10, 64)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	reached := func(next int64) bool { return next >= want }
	if _, err := b.next.Await(r.Context(), reached); err != nil {
		return // the harness has given up
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	_, _ = io.WriteString(w, b.image.Digest())
}

func (b *broker) serveStatus(w http.ResponseWriter, _ *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	_ = json.NewEncoder(w).Encode(Status{
		Tally:   b.image.Tally(),
		Epoch:   b.image.Epoch,
		Next:    b.image.Next,
		Brokers: slices.Sorted(maps.Keys(b.image.Brokers)),
	})
}

// A Status is what a stand-in's image says.
type Status struct {
	metalog.Tally
	Epoch   int32
	Next    int64
	Brokers []int32
}

// A Link reaches the stand-ins of a fleet.
type Link struct {
	fleet     *harness.Fleet
	addrs     map[string]string // by name
	transport http.Transport
}

// Digests returns the digest of each live stand-in's image, once it has applied everything below next.
func (l *Link) Digests(ctx context.Context, next int64) (map[string]string, error) {
	digests := map[string]string{}
	for _, m := range l.fleet.Live() {
		digest, err := l.get(ctx, m.Name, fmt.Sprintf("digest/%d", next))
		if err != nil {
			return nil, fmt.Errorf("wait for broker %s to catch up: %w", m.Name, err)
		}
		digests[m.Name] = string(digest)
	}
	return digests, nil
}

// Status asks one stand-in.
func (l *Link) Status(ctx context.Context, name string) (Status, error) {
	body, err := l.get(ctx, name, "status")
	if err != nil {
		return Status{}, err
	}
	var status Status
	err = json.Unmarshal(body, &status)
	return status, err
}

func (l *Link) get(ctx context.Context, name, path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+l.addrs[name]+"/"+path, nil)
	if err != nil {
		return nil, err
	}
	reply, err := l.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	return io.ReadAll(reply.Body)
}

// Close closes the connections.
func (l *Link) Close() { l.transport.CloseIdleConnections() }
