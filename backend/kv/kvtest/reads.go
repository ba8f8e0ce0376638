package kvtest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/kv"
)

func keyReadsAsWritten(s *session) error {
	largest := make([]byte, kv.MaxValueBytes)
	_, _ = rand.Read(largest) // Read never fails.
	for _, change := range []backend.Entry{
		{Key: s.prefix + "never-written"},
		s.put("key", "first"),
		s.put("key", "\x00\xff second"),
		s.put("key", ""),
		{Key: s.prefix + "key", Value: largest},
		{Key: s.prefix + "key"},
	} {
		// A key that differs only in its case is another key.
		if _, err := s.write(change, s.put("KEY", "other")); err != nil {
			return err
		}
		item, err := s.conns[0].Get(s.ctx, change.Key)
		if err != nil {
			return fmt.Errorf("a read failed: %w", err)
		}
		if !bytes.Equal(item.Value, change.Value) || (item.Value == nil) != (change.Value == nil) {
			return fmt.Errorf("%s was written as %s, and reads as %s", change.Key, show(change.Value), show(item.Value))
		}
	}
	return nil
}

func show(value []byte) string {
	if value == nil {
		return "missing (nil)"
	}
	return fmt.Sprintf("%.16q (%d bytes)", value, len(value))
}

func eachWriteGivesANewVersion(s *session) error {
	seen := map[kv.Version]bool{0: true}
	same := s.put("key", "the same")
	for _, change := range []backend.Entry{same, same, {Key: same.Key}, same} {
		versions, err := s.write(s.put("before", "1"), change, s.put("after", "1"))
		if err != nil {
			return err
		}
		if change.Value == nil {
			continue
		}
		item, err := s.conns[0].Get(s.ctx, change.Key)
		switch {
		case err != nil:
			return fmt.Errorf("a read failed: %w", err)
		case item.Version != versions[1]:
			return fmt.Errorf("a write returned version %d, and the key reads with version %d", versions[1], item.Version)
		case seen[item.Version]:
			return fmt.Errorf("a key that was written again has version %d, which is 0 or was used before", item.Version)
		}
		seen[item.Version] = true
	}
	return nil
}

func scanYieldsItsRange(s *session) error {
	outside := []backend.Entry{s.put("in", "x"), s.put("in-x/a", "x"), s.put("in0/a", "x"), s.put("in/deleted", "x")}
	inside := []backend.Entry{s.put("in/a", "1"), s.put("in/b/c", "2"), s.put("in/empty", "")}
	if _, err := s.write(slices.Concat(outside, inside)...); err != nil {
		return err
	}
	if _, err := s.write(backend.Entry{Key: s.prefix + "in/deleted"}); err != nil {
		return err
	}

	want := []string{inside[0].Key, inside[1].Key, inside[2].Key}
	for _, keysOnly := range []bool{false, true} {
		items, err := s.scan(s.conns[0], kv.Range{Prefix: s.prefix + "in/", KeysOnly: keysOnly})
		if err != nil {
			return err
		}
		if got := slices.Sorted(maps.Keys(items)); !slices.Equal(got, want) {
			return fmt.Errorf("a scan yielded %v, want %v", got, want)
		}
		for _, e := range inside {
			if got := items[e.Key].Value; !keysOnly && (got == nil || !bytes.Equal(got, e.Value)) {
				return fmt.Errorf("a scan yielded %s as %s, want %s", e.Key, show(got), show(e.Value))
			}
		}
	}
	return nil
}

// noReadIsStale reads at once, through every server, what one has acknowledged.
func noReadIsStale(s *session) error {
	for round := range 200 {
		change := s.put("key", fmt.Sprint(round))
		if _, err := s.write(change); err != nil {
			return err
		}
		reader := s.conns[round%len(s.conns)]

		var item kv.Item
		var err error
		if round%10 == 9 {
			var items map[string]kv.Item
			items, err = s.scan(reader, kv.Range{Prefix: s.prefix})
			item = items[change.Key]
		} else {
			item, err = reader.Get(s.ctx, change.Key)
		}
		if err != nil {
			return fmt.Errorf("a read failed: %w", err)
		}
		if !bytes.Equal(item.Value, change.Value) {
			return fmt.Errorf("a stale read: it returned %s after a write of %s had been acknowledged",
				show(item.Value), show(change.Value))
		}
	}
	return nil
}

func watcherHearsOfChanges(s *session) error {
	watcher, ok := s.conns[1].(kv.Watcher)
	if !ok {
		return errors.New("the Spec says that the store watches, but its Conn is no Watcher")
	}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	changed, err := watcher.Watch(ctx)
	if err != nil {
		return fmt.Errorf("a watch failed: %w", err)
	}

	// Each is written once the one before it has been heard of.
	key := kv.Watched + s.prefix + "key"
	changes := []backend.Entry{{Key: key, Value: []byte("1")}, {Key: key + "-2", Value: []byte("1")}, {Key: key}}
	// The watch may have some way to go to the other servers, which a write through its own connection follows.
	if _, err := s.conns[1].Apply(s.ctx, nil, changes[:1]); err != nil {
		return fmt.Errorf("a write without conditions failed: %w", err)
	}
	for heard, err := range changed {
		if err != nil {
			return fmt.Errorf("a watcher heard nothing of %s: %w", changes[0].Key, err)
		}
		if heard != changes[0].Key {
			continue
		}
		changes = changes[1:]
		if len(changes) == 0 {
			return nil
		}
		if _, err := s.write(s.put("unwatched", "1"), changes[0]); err != nil {
			return err
		}
	}
	return fmt.Errorf("a watch ended before it heard of %s", changes[0].Key)
}
