package postgres

// Each test here is one way in which a plainer use of PostgreSQL would be unsafe, or would flatter it.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/kv"
	"github.com/kctl/kctl/internal/host"
)

// awaitWaiting returns once so many sessions are in a wait that the condition describes.
func awaitWaiting(t *testing.T, observer *pgx.Conn, sessions int, condition string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		if n := count(t, observer, "pg_stat_activity WHERE "+condition); n < sessions {
			return fmt.Errorf("%d sessions have %s", n, condition)
		}
		return nil
	})
}

func applyInBackground(t *testing.T, conn kv.Conn, when []kv.Condition, changes []backend.Entry) <-chan error {
	ctx := testcluster.Context(t)
	done := make(chan error, 1)
	go func() {
		_, err := conn.Apply(ctx, when, changes)
		done <- err
	}()
	return done
}

func TestATakeoverWaitsForAWriteThatHasPassedItsFence(t *testing.T) {
	c := start(t, testcluster.Config{FailureTimeout: time.Minute})
	conn := c.Connect(t, 0)
	when := fence(t, conn)
	must(t, <-applyInBackground(t, conn, nil, put("k", "0")))
	blocker, observer := session(t, c.Target), session(t, c.Target)
	exec(t, blocker, "BEGIN; SELECT FROM kctl.kctl_keys WHERE key = 'k' FOR UPDATE")

	write := applyInBackground(t, conn, when, put("k", "1"))
	awaitWaiting(t, observer, 1, "wait_event_type = 'Lock'")
	takeover := applyInBackground(t, conn, nil, put("f", "2"))
	awaitWaiting(t, observer, 2, "wait_event_type = 'Lock'")

	exec(t, blocker, "COMMIT")
	must(t, errors.Join(<-write, <-takeover))
}

func TestATakeoverIsNotStarvedByAControllerThatKeepsWriting(t *testing.T) {
	c := start(t, testcluster.Config{FailureTimeout: time.Minute})
	conn := c.Connect(t, 0)
	ctx := testcluster.Context(t)
	var fences []backend.Entry
	for i := range kv.MaxInFlight {
		fences = append(fences, testcluster.Put(fmt.Sprint("f/", i), "1"))
	}
	versions, err := conn.Apply(ctx, nil, fences)
	must(t, err)

	refusals := make(chan error, len(fences))
	for i, f := range fences {
		go func() {
			var err error
			for err == nil {
				_, err = conn.Apply(ctx, []kv.Condition{{Key: f.Key, Version: versions[i]}}, put(fmt.Sprint("k/", i), "1"))
			}
			refusals <- err
		}()
	}
	observer := session(t, c.Target)
	testcluster.Eventually(t, func() error {
		if count(t, observer, "kctl.kctl_keys WHERE key LIKE 'k/%'") < len(fences) {
			return errors.New("not every writer is under way")
		}
		return nil
	})

	must(t, <-applyInBackground(t, c.Connect(t, 0), nil, fences))
	for range fences {
		if err := <-refusals; !errors.Is(err, kv.ErrConflict) {
			t.Errorf("a writer ended with %v", err)
		}
	}
}

func TestAClientThatStallsBeforeItsSyncMessageHoldsNoLock(t *testing.T) {
	c := start(t, testcluster.Config{})
	conn := c.Connect(t, 0)
	call := fmt.Sprintf(`CALL kctl.kctl_apply('{f}', '{%d}', '{k}', '{v}', NULL, '{watch/k}', NULL)`,
		fence(t, conn)[0].Version)

	stalled := session(t, c.Target).PgConn().Frontend()
	stalled.Send(&pgproto3.Parse{Query: call})
	stalled.Send(&pgproto3.Bind{})
	stalled.Send(&pgproto3.Execute{})
	stalled.Send(&pgproto3.Flush{})
	must(t, stalled.Flush())
	for executed := false; !executed; {
		reply, err := stalled.Receive()
		must(t, err)
		if refusal, failed := reply.(*pgproto3.ErrorResponse); failed {
			t.Fatal(refusal.Message)
		}
		_, executed = reply.(*pgproto3.CommandComplete)
	}

	must(t, <-applyInBackground(t, conn, nil, put("f", "2")))
}

func TestWithoutAStandbyNothingIsAcknowledgedOrConfirmed(t *testing.T) {
	c := start(t, testcluster.Config{Quorum: 3, FailureTimeout: time.Minute})
	testcluster.Open(t, c.Controllers[0])
	leader := testcluster.Elect(t, c.Controllers[0])
	conn, observer := c.Connect(t, 0), session(t, c.Target)
	c.KillMember(t, 1)
	c.KillMember(t, 2)

	// To its client, a commit that is cancelled while it waits for a standby looks like a success.
	write := applyInBackground(t, conn, nil, put("k", "1"))
	awaitWaiting(t, observer, 1, "wait_event = 'SyncRep'")
	exec(t, observer, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	if err := <-write; err == nil || !strings.Contains(err.Error(), "may not be on a standby") {
		t.Errorf("the write returned %v", err)
	}

	// Reads still pass, so they prove nothing.
	item, err := conn.Get(testcluster.Context(t), "k")
	if err != nil || item.Value == nil {
		t.Errorf("a read returned %v, %v", item, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if err := leader.Confirm(ctx); err == nil {
		t.Error("the term was confirmed")
	}
	c.RestartMembers(t)
}

// A lock of the session would be freed at once by a reset, and never by a pause.
func TestAControllerWhoseConnectionsAreResetKeepsItsTerm(t *testing.T) {
	c := start(t, testcluster.Config{FailureTimeout: time.Minute})
	testcluster.Open(t, c.Controllers...)
	leader := testcluster.Elect(t, c.Controllers[0])
	leader.Node.Link.Cut()
	leader.Node.Link.Drop()

	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := c.Controllers[1].Campaign(ctx); err == nil {
		t.Error("a rival won before the failure timeout")
	}
	leader.Node.Link.Heal()
	must(t, leader.Confirm(testcluster.Context(t)))
}

func TestAPausedMemberCommitsNothing(t *testing.T) {
	c := start(t, testcluster.Config{})
	conn := c.Connect(t, 0)
	when := fence(t, conn) // A session is open now, with a process of its own.
	testcluster.Signal(t, c.Member(0), syscall.SIGSTOP)
	must(t, host.Await(testcluster.Context(t), c.Member(0), host.Paused))

	write := applyInBackground(t, conn, when, put("k", "1"))
	select {
	case err := <-write:
		t.Fatalf("a write ended with %v", err)
	case <-time.After(300 * time.Millisecond):
	}
	testcluster.Signal(t, c.Member(0), syscall.SIGCONT)
	must(t, <-write)
}

func TestNoSuperuserCanLogIn(t *testing.T) {
	c := start(t, testcluster.Config{})
	if n := count(t, session(t, c.Target), "pg_roles WHERE rolname = current_user AND rolsuper"); n != 0 {
		t.Error("kctl's role is a superuser")
	}
	target := c.Target
	target.User = "postgres"
	if _, err := connect(testcluster.Context(t), target); !errors.Is(err, backend.ErrUnusable) {
		t.Errorf("the superuser's login returned %v", err)
	}
}

func TestAStandbyThatHasLostItsDataCopiesThePrimaryWhichMustNotBeginAfresh(t *testing.T) {
	c := start(t, testcluster.Config{Quorum: 3})
	c.KillMember(t, 1)
	c.KillMember(t, 2)
	must(t, os.RemoveAll(c.Config.Members[1].Dir))
	must(t, os.RemoveAll(c.Config.Members[2].Dir))
	c.RestartMembers(t) // This waits for a write, which needs a standby.

	emptied := kv.Member{All: []backend.StoreMember{{Dir: t.TempDir()}}, Established: true}
	err := serve(t.Context(), emptied, nil)
	if err == nil || !strings.Contains(err.Error(), "the primary has lost its data") {
		t.Errorf("an emptied primary started with %v", err)
	}
	if made, _ := filepath.Glob(filepath.Join(emptied.All[0].Dir, "*")); len(made) > 0 {
		t.Errorf("it made %v", made)
	}
}
