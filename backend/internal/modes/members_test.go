package modes

import (
	"context"
	"slices"
	"testing"

	"github.com/kctl/kctl/backend"
)

func TestMemberFeedReportsEachChangeOnceToALateReader(t *testing.T) {
	absent := backend.Member{ID: 1}
	old := backend.Member{ID: 2, Incarnation: 1}
	restarted := backend.Member{ID: 2, Incarnation: 2}

	feed := NewMemberFeed([]backend.Member{absent, old})
	feed.Set([]backend.Member{old})
	feed.Update(backend.MemberEvent{Member: old, Alive: true})
	feed.Set([]backend.Member{restarted})
	feed.Update(backend.MemberEvent{Member: restarted, Alive: false})

	want := []backend.MemberEvent{
		{Member: absent, Alive: false},
		{Member: old, Alive: true},
		{Member: old, Alive: false},
		{Member: restarted, Alive: true},
		{Member: restarted, Alive: false},
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go feed.Run(ctx)
	var got []backend.MemberEvent
	for e := range feed.Events() {
		got = append(got, e)
		if len(got) == len(want) {
			cancel()
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
