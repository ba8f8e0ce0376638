package backendtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func overwritesAndDeletes(a *attempt) {
	var (
		kept      = a.newKey()
		changed   = a.newKey()
		removed   = a.newKey()
		revived   = a.newKey()
		temporary = a.newKey()
		longest   = (a.newKey() + strings.Repeat("-", 64))[:64]
	)
	l := a.electAny()
	a.commit(l, testcluster.Group{
		testcluster.Put(kept, "1"),
		testcluster.Put(changed, "1"),
		testcluster.Put(removed, "1"),
		testcluster.Put(revived, "1"),
		testcluster.Put(longest, "\x00\xff"),
		testcluster.Put("k", "the shortest key"),
		testcluster.Put("K", "not the same key"),
	})
	// A key that never existed may be deleted, among other changes or alone.
	a.commit(l, testcluster.Group{
		testcluster.Put(changed, "2"),
		testcluster.Delete(revived),
		testcluster.Delete(a.newKey()),
	})
	a.commit(l, testcluster.Group{testcluster.Delete(a.newKey())})
	a.checkStore()

	// The successor changes keys that it has only loaded, some of them twice in one batch.
	l = a.failover(l)
	first := testcluster.Group{
		testcluster.Put(temporary, "a marker"),
		testcluster.Put(changed, "3"),
		testcluster.Delete(removed),
	}
	second := testcluster.Group{
		testcluster.Put(changed, "4"),
		testcluster.Put(revived, "2"),
		testcluster.Delete(removed),
		testcluster.Delete(kept),
	}
	third := testcluster.Group{testcluster.Delete(temporary), testcluster.Put(kept, "2")}
	a.commit(l, first, second, third)
	a.checkStore()
	a.failover(l)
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
func largeCommit(a *attempt) {
	many := testcluster.Fill(a.newKey(), 1200, 64)
	large := slices.Concat(
		testcluster.Fill(a.newKey(), 4, testcluster.MaxValueBytes),
		testcluster.Fill(a.newKey(), 64, 40<<10),
	)
	l := a.electAny()
	a.commit(l, a.putNew("first"), slices.Concat(many, large), a.putNew("last"))
	a.checkStore()

	l = a.failover(l)
	a.commit(l, erase(many), erase(large))
	a.checkStore()
}

// awaitFollowing waits until the nodes, none of which is campaigning, have every commit.
func (a *attempt) awaitFollowing(nodes ...*testcluster.Node) {
	a.t.Helper()
	for _, n := range nodes {
		testcluster.Eventually(a.t, func() error {
			if at := n.State.Position(); at != a.model.position && n.State.Err() == nil {
				return fmt.Errorf("standby %d is at %v, want %v", n.ID, at, a.model.position)
			}
			return nil
		})
		if err := errors.Join(n.State.Err(), n.State.Data().Diff(a.model.data)); err != nil {
			a.t.Fatalf("standby %d at %v: %v", n.ID, a.model.position, err)
		}
	}
}

func standbysFollow(a *attempt) {
	l := a.electAny()
	for range 3 {
		a.commit(l, a.putNew("followed"))
	}
	a.awaitFollowing(a.controllersExcept(l.Node)...)

	// A node that has led goes back to following.
	l = a.failover(l)
	a.commit(l, a.putNew("followed by the last leader"))
	a.awaitFollowing(a.controllersExcept(l.Node)...)
}

func standbyCatchesUp(a *attempt) {
	l := a.electAny()
	down := a.controllersExcept(l.Node)[0]
	a.close(down)
	// The log grows by 8 MB while the state stays small, which may give a backend cause to take a snapshot.
	prefix := a.newKey()
	for range 20 {
		a.commit(l, testcluster.Fill(prefix, 4, 100<<10), a.putNew("missed"))
	}

	a.open(down)
	a.awaitFollowing(down)
	a.commit(l, a.putNew("followed"))
	a.awaitFollowing(down)
	a.checkStore()

	a.resign(l)
	l = a.elect(down)
	a.commit(l, a.putNew("from the node that was down"))
}

// interruptedCommit puts small groups behind large ones, which they would overtake if they could.
func interruptedCommit(a *attempt) {
	const (
		entries    = 96
		entryBytes = 16 << 10
		groupBytes = entries * entryBytes
	)
	var groups []testcluster.Group
	for range 4 {
		groups = append(groups, testcluster.Fill(a.newKey(), entries, entryBytes), a.putNew("after a large group"))
	}
	all := slices.Concat(groups...)

	l := a.electAny()
	var err error
	if l.Node.Link.Used() {
		err = a.commitUntilCut(l, groups, groupBytes*5/2)
	} else {
		err = a.commitUntilRead(l, groups, len(groups)/2)
	}
	l.Node.Link.Drop()
	l.Node.Link.Heal()
	a.resign(l)

	l = a.win(a.controllers()...)
	got := l.Node.State.Data()
	landed := a.landedInOrder(groups, got)
	a.t.Logf("%d of %d entries landed; Commit returned %v", len(landed), len(all), err)
	if err == nil && len(landed) < len(all) {
		a.t.Fatal("the commit was acknowledged, but has not landed whole")
	}
	if errors.Is(err, backend.ErrNotApplied) && got.Diff(a.model.data) != nil {
		a.t.Fatalf("the commit failed with %q, but some of it landed", err)
	}

	a.model.data.Apply(landed)
	if err := got.Diff(a.model.data); err != nil {
		a.t.Fatalf("after an interrupted commit: %v", err)
	}
	a.checkStore()
	a.commit(l, erase(all))
}

// commitUntilCut cuts the leader's link once it has carried so many bytes, and then cancels the commit.
func (a *attempt) commitUntilCut(l *leader, groups []testcluster.Group, limit int) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(a.ctx())
	defer cancel()
	batch := testcluster.NewBatch(groups...)
	cut := l.Node.Link.CutAfter(limit)
	wg.Go(func() {
		select {
		case <-cut:
			cancel()
		case <-ctx.Done():
		}
	})
	_, err := l.Commit(ctx, batch)
	return err
}

// commitUntilRead cancels the commit once the backend reads a group. It is for a backend with no link to cut.
func (a *attempt) commitUntilRead(l *leader, groups []testcluster.Group, lastGroup int) error {
	ctx, cancel := context.WithCancel(a.ctx())
	defer cancel()
	batch := watchedBatch{Batch: testcluster.NewBatch(groups...)}
	batch.onRead = func(group int) {
		if group == lastGroup {
			cancel()
		}
	}
	_, err := l.Commit(ctx, batch)
	return err
}

// landedInOrder returns the groups' entries that are in got. None may be there unless all earlier groups are whole.
func (a *attempt) landedInOrder(groups []testcluster.Group, got testcluster.Data) []backend.Entry {
	a.t.Helper()
	var landed []backend.Entry
	earlierEntries := 0
	for i, group := range groups {
		earlierAreWhole := len(landed) == earlierEntries
		for _, e := range group {
			if !bytes.Equal(got[e.Key], e.Value) {
				continue
			}
			if !earlierAreWhole {
				a.t.Fatalf("part of group %d landed, though an earlier group has not landed whole", i)
			}
			landed = append(landed, e)
		}
		earlierEntries += len(group)
	}
	return landed
}
