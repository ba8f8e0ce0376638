package postgres

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/kvcluster"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

const password = "hunter2"

// startOwn starts a server that stands for the user's own, and that wants a password.
func startOwn(t *testing.T) (*kvcluster.Cluster, backend.Options) {
	c := start(t, testcluster.Config{})
	rules := filepath.Join(c.Config.Members[0].Dir, "pg_hba.conf")
	must(t, os.WriteFile(rules, []byte("host all postgres all trust\nhost all all all scram-sha-256\n"), 0o600))
	must(t, syscall.Kill(postmasterLine(t, c, 0)[0], syscall.SIGHUP))
	testcluster.Eventually(t, func() error {
		if _, err := probe(t.Context(), c.Target); err == nil {
			return errors.New("no password is needed yet")
		}
		return nil
	})

	superuser := c.Target
	superuser.User = "postgres"
	exec(t, session(t, superuser), "ALTER ROLE kctl PASSWORD '"+password+"'")
	c.Target.Password = password
	url := "postgres://" + c.Target.Addrs[0] + "/postgres"
	return c, backend.Options{"url": url, "user": "kctl", "password": password, "schema": "Mine"}
}

func configure(t *testing.T, options backend.Options, changes backend.Options) backend.Store {
	t.Helper()
	options = maps.Clone(options)
	maps.Copy(options, changes)
	store, err := Driver().Configure(backend.Config{ClusterID: "c", FailureTimeout: 5 * time.Second, Options: options})
	must(t, err)
	return store
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), password) {
		t.Errorf("got %v, want %q and no password", err, text)
	}
}

func TestKctlKeepsToItsSchemaAndRemovesOnlyThat(t *testing.T) {
	c, options := startOwn(t)
	ctx := testcluster.Context(t)
	admin := session(t, c.Target)
	exec(t, admin, `CREATE SCHEMA theirs; CREATE TABLE theirs.orders (); CREATE SCHEMA prepared`)
	objects := count(t, admin, "pg_class")

	theirs := configure(t, options, backend.Options{"schema": "theirs"})
	wantError(t, theirs.Ready(ctx), "holds data that is not kctl's")
	must(t, theirs.Erase(ctx))

	for _, schema := range []string{"Mine", "prepared"} {
		store := configure(t, options, backend.Options{"schema": schema})
		must(t, store.Ready(ctx))
		if count(t, admin, `"`+schema+`".kctl_keys`) == 0 {
			t.Errorf("nothing is stored in %s", schema)
		}
		must(t, store.Erase(ctx))
	}
	if count(t, admin, "pg_class") != objects || count(t, admin, "pg_namespace WHERE nspname = 'Mine'") != 0 {
		t.Error("something of kctl's is left")
	}
	if count(t, admin, "pg_namespace WHERE nspname IN ('theirs', 'prepared')") != 2 {
		t.Error("a schema that kctl did not create is gone")
	}
}

func TestAServerThatCannotBeUsedIsNamed(t *testing.T) {
	c, options := startOwn(t)
	ctx := testcluster.Context(t)
	addr := c.Target.Addrs[0]

	store := configure(t, options, nil)
	must(t, store.Ready(ctx))
	report := fmt.Sprintf("%+v", store.Report())
	if !strings.Contains(report, "waits for no standby") || strings.Contains(report, password) {
		t.Errorf("the report is %s", report)
	}

	wrong := configure(t, options, backend.Options{"password": "not-" + password})
	wantError(t, wrong.Ready(ctx), addr+"/postgres: the login was refused")

	testcluster.Signal(t, c.Member(0), syscall.SIGSTOP)
	wantError(t, store.Ready(ctx), addr+"/postgres: no answer in 6s")
	c.KillMember(t, 0)
	wantError(t, store.Ready(ctx), "connection refused")
}

func TestAFullServerStopsTheControllerAndLosesNothing(t *testing.T) {
	c := start(t, testcluster.Config{FailureTimeout: time.Minute})
	ctx := testcluster.Context(t)
	testcluster.Open(t, c.Controllers[0])
	leader := testcluster.Elect(t, c.Controllers[0])
	_, err := leader.Commit(ctx, testcluster.NewBatch(put("kept", "1")))
	must(t, err)

	// A test cannot fill a disk, so the server is made to give the same error.
	exec(t, session(t, c.Target), `
		CREATE FUNCTION kctl.fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
		CREATE TRIGGER fail BEFORE INSERT ON kctl.kctl_keys EXECUTE FUNCTION kctl.fail()`)
	_, err = leader.Commit(ctx, testcluster.NewBatch(put("more", "1")))
	wantError(t, err, "its disk is full")
	<-leader.Done()

	state := testcluster.NewState()
	must(t, c.Store.Read(ctx, state))
	must(t, state.Data().Diff(testcluster.Data{"kept": []byte("1")}))
}

func TestAURLWithAPasswordIsRefusedWithoutRepeatingIt(t *testing.T) {
	for _, url := range []string{
		"postgres://me:hunter2@db/x",
		"postgres://me:1/hunter2@db/x",
		"postgres://me:hunter2/x@db/x",
		"postgresql://db/x?password=hunter2",
		"postgresql://db/x?%70assword=hunter2",
		"host=db password=hunter2",
	} {
		_, err := Driver().Configure(backend.Config{Options: backend.Options{"url": url}})
		wantError(t, err, "url: ")
	}
}

func TestMissingProgramsAreNamedWithTheirRemedy(t *testing.T) {
	wantError(t, configure(t, backend.Options{binDirKey: t.TempDir()}, nil).Check(), "correct postgres.bin_dir")
}
