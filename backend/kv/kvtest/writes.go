package kvtest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/kv"
)

func failedConditionChangesNothing(s *session) error {
	first, second, missing := s.put("first", "1"), s.put("second", "1"), s.put("missing", "1")
	outdated, err := s.write(first, second)
	if err != nil {
		return err
	}
	current, err := s.write(first, second)
	if err != nil {
		return err
	}

	changes := []backend.Entry{s.put("new", "1"), missing, {Key: second.Key}}
	holding := []kv.Condition{{Key: first.Key, Version: current[0]}, {Key: second.Key, Version: current[1]}}
	for what, when := range map[string][]kv.Condition{
		"the first of two conditions fails":  {{Key: first.Key, Version: outdated[0]}, holding[1]},
		"the second of two conditions fails": {holding[0], {Key: second.Key, Version: outdated[1]}},
		"a key that must be missing exists":  {{Key: missing.Key}, {Key: second.Key}},
		"a key that must exist is missing":   {{Key: missing.Key, Version: current[0]}},
	} {
		_, err := s.conns[0].Apply(s.ctx, when, changes)
		if err == nil {
			return fmt.Errorf("where %s, a write succeeded", what)
		}
		if !errors.Is(err, kv.ErrConflict) {
			return fmt.Errorf("where %s, a write failed with another error than ErrConflict: %w", what, err)
		}
		items, err := s.scan(s.conns[0], kv.Range{Prefix: s.prefix})
		if err != nil {
			return err
		}
		if len(items) != 2 || items[second.Key].Version != current[1] {
			return fmt.Errorf("where %s, a write was refused, but landed in part", what)
		}
	}

	if _, err := s.conns[0].Apply(s.ctx, holding, changes); err != nil {
		return fmt.Errorf("a write whose conditions hold failed: %w", err)
	}
	return nil
}

// oneOfSeveralRivalsWins races for a key that was never written, for one that exists, and for one that was deleted.
func oneOfSeveralRivalsWins(s *session) error {
	for round := range 30 {
		change := s.put(fmt.Sprint(round/3), "mine")
		if round%3 == 2 {
			if _, err := s.write(backend.Entry{Key: change.Key}); err != nil {
				return err
			}
		}
		item, err := s.conns[0].Get(s.ctx, change.Key)
		if err != nil {
			return fmt.Errorf("a read failed: %w", err)
		}

		var winners atomic.Int32
		var rivals errgroup.Group
		for _, conn := range s.conns {
			rivals.Go(func() error {
				_, err := conn.Apply(s.ctx, []kv.Condition{{Key: change.Key, Version: item.Version}}, []backend.Entry{change})
				if err == nil {
					winners.Add(1)
				}
				return unlessConflict(err)
			})
		}
		if err := rivals.Wait(); err != nil {
			return err
		}
		if winners.Load() != 1 {
			return fmt.Errorf("%d writes of a key succeeded on the condition that it had version %d, want 1",
				winners.Load(), item.Version)
		}
	}
	return nil
}

func unlessConflict(err error) error {
	if err == nil || errors.Is(err, kv.ErrConflict) {
		return nil
	}
	return fmt.Errorf("a write failed with neither success nor ErrConflict: %w", err)
}

// batchLandsWhole interrupts writes at ever later moments. Each has keys of its own, and all or none may be there.
func batchLandsWhole(s *session) error {
	const (
		keys    = kv.MaxInFlight + 2
		moments = 12
	)
	batch := func(name string) []backend.Entry {
		var changes []backend.Entry
		for i := range keys {
			changes = append(changes, s.put(fmt.Sprint(name, "/", i), strings.Repeat("v", 4<<10)))
		}
		return changes
	}
	began := time.Now()
	if _, err := s.write(batch("whole")...); err != nil {
		return err
	}
	wholeTakes := time.Since(began)

	for moment := range moments {
		conn := s.connect() // After an error, a Conn is not used again.
		ctx, cancel := context.WithTimeout(s.ctx, wholeTakes*time.Duration(moment+1)/moments)
		_, _ = conn.Apply(ctx, nil, batch(fmt.Sprint(moment)))
		cancel()
	}

	// A write that is still on its way may land during a scan, but is then whole in the next.
	var err error
	for range 3 {
		err = s.checkWholeBatches(keys)
		if err == nil {
			break
		}
	}
	return err
}

func (s *session) checkWholeBatches(keys int) error {
	items, err := s.scan(s.conns[0], kv.Range{Prefix: s.prefix, KeysOnly: true})
	if err != nil {
		return err
	}
	landed := map[string]int{}
	for key := range items {
		batch, _, _ := strings.Cut(strings.TrimPrefix(key, s.prefix), "/")
		landed[batch]++
	}
	for _, count := range landed {
		if count != keys {
			return fmt.Errorf("a batch landed in part: %d of its %d changes are there", count, keys)
		}
	}
	return nil
}

// noWriteLandsLate plays a takeover. Writers keep writing on the condition of their fences until those are rewritten.
// What is read right after that must be final.
func noWriteLandsLate(s *session) error {
	for range 20 {
		if err := s.takeOverFromWriters(); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) takeOverFromWriters() error {
	const writers = 4
	var fences []backend.Entry
	for i := range writers {
		fences = append(fences, s.put(fmt.Sprint("fence/", i), "1"))
	}
	versions, err := s.write(fences...)
	if err != nil {
		return err
	}

	var writing errgroup.Group
	underWay := make(chan struct{}, writers)
	for i, fence := range fences {
		when := []kv.Condition{{Key: fence.Key, Version: versions[i]}}
		writing.Go(func() error { return s.writeUntilRefused(when, s.put(fmt.Sprint("data/", i), "1"), underWay) })
	}
	for range writers {
		<-underWay
	}

	data := kv.Range{Prefix: s.prefix + "data/"}
	_, takeoverErr := s.conns[1].Apply(s.ctx, nil, fences)
	atTakeover, scanErr := s.scan(s.conns[1], data)
	if err := errors.Join(takeoverErr, scanErr, writing.Wait()); err != nil {
		return err
	}
	atEnd, err := s.scan(s.conns[1], data)
	if err != nil {
		return err
	}
	for key, item := range atEnd {
		if atTakeover[key].Version != item.Version {
			return fmt.Errorf("a write of %s landed after the key of its condition had changed", key)
		}
	}
	return nil
}

// writeUntilRefused says that it is under way after its first write.
func (s *session) writeUntilRefused(when []kv.Condition, change backend.Entry, underWay chan<- struct{}) error {
	_, err := s.conns[0].Apply(s.ctx, when, []backend.Entry{change})
	underWay <- struct{}{}
	if err != nil {
		return fmt.Errorf("a write whose condition holds failed: %w", err)
	}

	const starved = 20 * time.Second
	for began := time.Now(); time.Since(began) < starved; {
		if _, err := s.conns[0].Apply(s.ctx, when, []backend.Entry{change}); err != nil {
			return unlessConflict(err)
		}
	}
	return fmt.Errorf("for %v, writes have either ignored their condition or starved a write of its key", starved)
}
