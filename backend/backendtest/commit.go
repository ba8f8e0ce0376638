package backendtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func overwritesAndDeletes(s *scene) {
	kept, changed, removed, revived, brief := s.key(), s.key(), s.key(), s.key(), s.key()
	longest := (s.key() + strings.Repeat("-", 64))[:64]
	l := s.elect(s.Controllers...)
	s.commit(l, testcluster.Group{
		testcluster.Put(kept, "1"), testcluster.Put(changed, "1"), testcluster.Put(removed, "1"), testcluster.Put(revived, "1"),
		testcluster.Put(longest, "\x00\xff"), testcluster.Put("k", "the shortest key"), testcluster.Put("K", "not the same key"),
	})
	s.commit(l, testcluster.Group{testcluster.Put(changed, "2"), testcluster.Delete(revived), testcluster.Delete(s.key())})
	s.commit(l, testcluster.Group{testcluster.Delete(s.key())})
	s.checkStore()

	// The successor changes keys that it has only loaded, some of them twice in one batch.
	l = s.failover(l)
	s.commit(l,
		testcluster.Group{testcluster.Put(brief, "a marker"), testcluster.Put(changed, "3"), testcluster.Delete(removed)},
		testcluster.Group{testcluster.Put(changed, "4"), testcluster.Put(revived, "2"), testcluster.Delete(removed), testcluster.Delete(kept)},
		testcluster.Group{testcluster.Delete(brief), testcluster.Put(kept, "2")})
	s.checkStore()
	s.failover(l)
}

// erase returns a group that deletes the keys of another.
func erase(group testcluster.Group) testcluster.Group {
	var deletes testcluster.Group
	for _, e := range group {
		deletes = append(deletes, testcluster.Delete(e.Key))
	}
	return deletes
}

// largeCommit exceeds the limits that stores put on a request, both in bytes and in operations.
func largeCommit(s *scene) {
	many := testcluster.Fill(s.key(), 1200, 64)
	large := slices.Concat(testcluster.Fill(s.key(), 4, testcluster.MaxValueBytes), testcluster.Fill(s.key(), 64, 40<<10))
	l := s.elect(s.Controllers...)
	s.commit(l, s.put("first"), slices.Concat(many, large), s.put("last"))
	s.checkStore()
	l = s.failover(l)
	s.commit(l, erase(many), erase(large))
	s.checkStore()
}

// awaitFollowing waits until the nodes, none of which is campaigning, have every commit.
func (s *scene) awaitFollowing(nodes ...*testcluster.Node) {
	s.Helper()
	for _, n := range nodes {
		testcluster.Eventually(s.T, func() error {
			if at := n.State.Position(); at != s.at && n.State.Err() == nil {
				return fmt.Errorf("standby %d is at %v, want %v", n.ID, at, s.at)
			}
			return nil
		})
		if err := errors.Join(n.State.Err(), n.State.Data().Diff(s.want)); err != nil {
			s.Fatalf("standby %d at %v: %v", n.ID, s.at, err)
		}
	}
}

func standbysFollow(s *scene) {
	l := s.elect(s.Controllers...)
	for range 3 {
		s.commit(l, s.put("followed"))
	}
	s.awaitFollowing(s.except(l.Node)...)
	// A node that has led goes back to following.
	l = s.failover(l)
	s.commit(l, s.put("followed by the last leader"))
	s.awaitFollowing(s.except(l.Node)...)
}

func standbyCatchesUp(s *scene) {
	l := s.elect(s.Controllers...)
	down := s.except(l.Node)[0]
	testcluster.Close(s.T, down)
	// The log grows by 8 MB while the state stays small, which may give a backend cause to take a snapshot.
	prefix := s.key()
	for range 20 {
		s.commit(l, testcluster.Fill(prefix, 4, 100<<10), s.put("missed"))
	}
	testcluster.Open(s.T, down)
	s.awaitFollowing(down)
	s.commit(l, s.put("followed"))
	s.awaitFollowing(down)
	s.checkStore()
	s.resign(l)
	s.commit(s.elect(down), s.put("from the node that was down"))
}

// interruptedCommit puts small groups behind large ones, which they would overtake if they could.
func interruptedCommit(s *scene) {
	const entries, size = 96, 16 << 10
	var groups []testcluster.Group
	for range 4 {
		groups = append(groups, testcluster.Fill(s.key(), entries, size), s.put("after a large group"))
	}
	l := s.elect(s.Controllers...)
	link := l.Node.Link
	ctx, cancel := context.WithCancel(s.ctx())
	defer cancel()
	var wg sync.WaitGroup
	batch := watchedBatch{testcluster.NewBatch(groups...), func(int) {}}
	if link.Used() {
		cut := link.CutAfter(entries * size * 5 / 2)
		wg.Go(func() {
			select {
			case <-cut:
				cancel()
			case <-ctx.Done():
			}
		})
	} else {
		batch.read = func(group int) {
			if group == len(groups)/2 {
				cancel()
			}
		}
	}
	_, err := l.Commit(ctx, batch)
	cancel()
	wg.Wait()
	link.Drop()
	link.Heal()
	s.resign(l)

	l = s.win(s.Controllers...)
	got, before := l.Node.State.Data(), maps.Clone(s.want)
	whole := true // so far, every group has landed whole
	for i, group := range groups {
		landed := slices.DeleteFunc(slices.Clone(group), func(e backend.Entry) bool { return !bytes.Equal(got[e.Key], e.Value) })
		if len(landed) > 0 && !whole {
			s.Fatalf("part of group %d landed, though an earlier group has not landed whole", i)
		}
		whole = whole && len(landed) == len(group)
		s.want.Apply(landed)
	}
	s.Logf("%d of %d entries landed; Commit returned %v", len(s.want)-len(before), len(slices.Concat(groups...)), err)
	if err == nil && !whole {
		s.Fatal("the commit was acknowledged, but has not landed whole")
	}
	if errors.Is(err, backend.ErrNotApplied) && got.Diff(before) != nil {
		s.Fatalf("the commit failed with %q, but some of it landed", err)
	}
	if err := got.Diff(s.want); err != nil {
		s.Fatalf("after an interrupted commit: %v", err)
	}
	s.checkStore()
	s.commit(l, erase(slices.Concat(groups...)))
}
