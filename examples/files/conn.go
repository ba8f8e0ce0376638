package main

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/kv"
)

// A conn is one node's view of the directory. Each write is a file, named by its number, and that number is the
// version of the keys in it.
type conn struct {
	dir string

	mu    sync.Mutex
	items map[string]kv.Item
	last  kv.Version // the number of the last file that has been read
}

// A record is a change as a file holds it. Gob alone would not tell an empty value from a nil one.
type record struct {
	Key     string
	Value   string
	Deleted bool
}

// connect reads the whole log, since it is given more time than a request.
func connect(_ context.Context, t kv.Target) (kv.Conn, error) {
	if err := os.MkdirAll(t.Dir, 0o700); err != nil {
		return nil, err
	}
	c := &conn{dir: t.Dir, items: map[string]kv.Item{}}
	return c, c.catchUp()
}

func (c *conn) Close() error { return nil }

func (c *conn) nextFile() string { return filepath.Join(c.dir, strconv.FormatInt(int64(c.last+1), 10)) }

// catchUp reads the files that are new. Every call begins with it, so no read is stale.
func (c *conn) catchUp() error {
	for {
		data, err := os.ReadFile(c.nextFile())
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		var records []record
		if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&records); err != nil {
			return kv.Permanent(err)
		}

		c.last++
		for _, r := range records {
			c.items[r.Key] = kv.Item{Key: r.Key, Value: []byte(r.Value), Version: c.last}
			if r.Deleted {
				delete(c.items, r.Key)
			}
		}
	}
}

func (c *conn) Get(_ context.Context, key string) (kv.Item, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.catchUp()
	return c.items[key], err
}

func (c *conn) Scan(_ context.Context, r kv.Range) iter.Seq2[kv.Item, error] {
	return func(yield func(kv.Item, error) bool) {
		items, err := c.below(r.Prefix)
		if err != nil {
			yield(kv.Item{}, err)
			return
		}
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

func (c *conn) below(prefix string) ([]kv.Item, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.catchUp()
	var items []kv.Item
	for key, item := range c.items {
		if strings.HasPrefix(key, prefix) {
			items = append(items, item)
		}
	}
	return items, err
}

// Apply holds no lock between processes, which one that is paused would never release.
// If another has taken the next number first, it tests the conditions again.
func (c *conn) Apply(ctx context.Context, when []kv.Condition, changes []backend.Entry) ([]kv.Version, error) {
	draft, err := c.writeDraft(changes)
	if err != nil {
		return nil, err
	}
	defer os.Remove(draft)

	version, err := c.publish(draft, when)
	for errors.Is(err, fs.ErrExist) && ctx.Err() == nil {
		version, err = c.publish(draft, when)
	}
	if err != nil {
		return nil, err
	}
	return slices.Repeat([]kv.Version{version}, len(changes)), syncPath(c.dir)
}

func (c *conn) writeDraft(changes []backend.Entry) (path string, err error) {
	var records []record
	for _, change := range changes {
		records = append(records, record{Key: change.Key, Value: string(change.Value), Deleted: change.Value == nil})
	}

	draft, err := os.CreateTemp(c.dir, "draft-")
	if err != nil {
		return "", err
	}
	defer draft.Close()
	if err := gob.NewEncoder(draft).Encode(records); err != nil {
		return "", err
	}
	return draft.Name(), draft.Sync()
}

// publish gives the draft the next number. Unlike a rename, a link fails if the name is taken,
// so the conditions still hold at the moment at which all the changes appear.
func (c *conn) publish(draft string, when []kv.Condition) (kv.Version, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.catchUp(); err != nil {
		return 0, err
	}
	for _, condition := range when {
		if c.items[condition.Key].Version != condition.Version {
			return 0, kv.ErrConflict
		}
	}
	return c.last + 1, os.Link(draft, c.nextFile())
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
