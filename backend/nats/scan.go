package nats

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/kctl/kctl/backend/kv"
)

const (
	// markName is that of a tombstone that shows a scan where to end. No key has such a name.
	markName = "~end"
	// markLife must outlast any scan.
	markLife = "1h"
)

func (c *conn) Scan(ctx context.Context, r kv.Range) iter.Seq2[kv.Item, error] {
	return func(yield func(kv.Item, error) bool) {
		items, err := c.collect(ctx, r)
		if err != nil {
			yield(kv.Item{}, translate(err))
			return
		}
		for _, item := range items {
			if item.Value != nil && !yield(item, nil) {
				return
			}
		}
	}
}

// collect reads a range in pages of direct gets. Any replica may answer each, and it may lag.
// So collect reads on until it has the newest message, and lets a key's later message replace an earlier one.
func (c *conn) collect(ctx context.Context, r kv.Range) (map[string]kv.Item, error) {
	const pageBytes = 2 << 20
	// Most ranges fit a small page, so a silent replica costs them little.
	pageMessages := 1_000
	resendAfter := 100 * time.Millisecond

	goal, err := c.endOf(ctx, r.Prefix)
	if err != nil {
		return nil, err
	}

	items := map[string]kv.Item{}
	var reached kv.Version
	lastProgress := time.Now()
	for time.Since(lastProgress) < longestLag {
		request := fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q,"batch":%d,"max_bytes":%d}`,
			reached+1, c.subject(r.Prefix+">"), pageMessages, pageBytes)
		before := reached
		end, err := c.getDirect(ctx, request, resendAfter, func(item kv.Item) {
			if r.KeysOnly && item.Value != nil {
				item.Value = []byte{}
			}
			items[item.Key] = item
			reached = item.Version
		})
		if err != nil {
			return nil, err
		}
		hasMore := end != nil && end.Get("Nats-Num-Pending") != "0"
		if !hasMore && reached >= goal {
			c.see(reached)
			return items, nil
		}
		if hasMore {
			// A server says nothing while it builds a large page. Asked again too soon, it would build two.
			pageMessages = 10_000
			resendAfter = 500 * time.Millisecond
		}
		if reached > before {
			lastProgress = time.Now()
		}
	}
	return nil, errLags
}

// endOf returns the sequence number of a range's newest message, since a page does not say how far its replica is.
// Only a write is sure to reach the real leader, so it adds such a message.
func (c *conn) endOf(ctx context.Context, prefix string) (kv.Version, error) {
	if !c.hasWritten.Load() { // A connection that only reads must not begin to write.
		newest, err := c.askLeader(ctx, prefix+">")
		return newest.Version, err
	}
	mark := tombstone(c.subject(prefix+markName), markLife)
	sequence, err := c.commit(ctx, mark)
	return kv.Version(sequence), err
}
