package etcd

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/server/v3/storage/datadir"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestMemberThatCannotStartNamesTheFileOrPortAndTheRemedy(t *testing.T) {
	t.Parallel()
	const snapshotEvery = 20
	s, spec, etcd, stop := serveMember(t, func(t *tuning) { t.RaftEntries = snapshotEvery })
	for i := range 2*snapshotEvery - 10 {
		_, err := etcd.Put(testcluster.Context(t), fmt.Sprint("k", i), strings.Repeat("v", 2000))
		must(t, err)
	}
	stop()
	db, log := datadir.ToBackendFileName(spec.Dir), datadir.ToWALDir(spec.Dir)
	segments, _ := filepath.Glob(filepath.Join(log, "*.wal"))
	segment := segments[0]
	// What lies beyond is the zeros that etcd sets aside.
	const used = 1 << 20
	sound := map[string][]byte{}
	for _, path := range []string{db, segment} {
		must(t, os.Truncate(path, used))
		content, err := os.ReadFile(path)
		must(t, err)
		sound[path] = content
	}
	scribble := func(path string, from, n int) error {
		content := bytes.Clone(sound[path])
		copy(content[from:], bytes.Repeat([]byte{0xa5}, n))
		return os.WriteFile(path, content, 0o600)
	}
	page := os.Getpagesize()
	const remedy = "kctl cluster down --purge"

	for _, c := range []struct {
		name         string
		harm         func(t *testing.T) error
		what, remedy string
	}{
		{"TruncatedDatabase", func(*testing.T) error { return os.Truncate(db, int64(3*page)) }, db, remedy},
		{"DatabaseWithoutAHeader", func(*testing.T) error { return scribble(db, 0, 2*page) }, db, remedy},
		{"OverwrittenDatabase", func(*testing.T) error { return scribble(db, 2*page, used) }, db, remedy},
		{"DamagedLeafOfTheDatabase", func(*testing.T) error {
			content := bytes.Clone(sound[db])
			for at := 2 * page; at < used; at += page {
				// A page starts with its own number, unless it continues another.
				if binary.NativeEndian.Uint64(content[at:]) == uint64(at/page) && bytes.Contains(content[at:at+page], []byte("vvvv")) {
					content[at]++
				}
			}
			return os.WriteFile(db, content, 0o600)
		}, db, remedy},
		{"MissingDatabase", func(*testing.T) error { return os.Remove(db) }, db, remedy},
		{"TruncatedLog", func(*testing.T) error { return os.Truncate(segment, 10_000) }, log, remedy},
		{"EmptyLog", func(*testing.T) error { return os.Truncate(segment, 0) }, log, remedy},
		{"OverwrittenLog", func(*testing.T) error { return scribble(segment, 10_000, 100) }, log, remedy},
		{"MissingLog", func(*testing.T) error { return os.RemoveAll(log) }, log, remedy},
		{"TakenPort", func(t *testing.T) error {
			l, err := net.Listen("tcp", spec.Client)
			if err == nil {
				t.Cleanup(func() { _ = l.Close() })
			}
			return err
		}, spec.Client, "stop the program that has the port"},
	} {
		t.Run(c.name, func(t *testing.T) {
			must(t, errors.Join(os.RemoveAll(log), os.Mkdir(log, 0o700)))
			for path, content := range sound {
				must(t, os.WriteFile(path, content, 0o600))
			}
			must(t, c.harm(t))
			arg, err := json.Marshal(spec)
			must(t, err)
			ctx := testcluster.Context(t)
			output, _ := exec.CommandContext(ctx, os.Args[0], "-kctl.serve", string(arg)).CombinedOutput()
			must(t, ctx.Err())
			defer func() {
				if t.Failed() {
					t.Logf("the member said:\n%s", output)
				}
			}()
			lines := strings.Split(strings.TrimSpace(string(output)), "\n")
			said := errors.New(lines[len(lines)-1])
			if explained := s.(backend.Explainer).Explain(0, string(output)); explained != nil {
				said = explained
			}
			wantError(t, said, nil, c.what, c.remedy)
		})
	}
}

func TestOnlyACrashOnAFileIsBlamedOnIt(t *testing.T) {
	s, err := Driver().Configure(backend.Config{Members: []backend.StoreMember{{Dir: "d", Ports: []int{1, 2}}}})
	must(t, err)
	const frames = "go.etcd.io/bbolt.(*DB).freepages()\n\t/bbolt/db.go:1293 +0x16d\n"
	for output, blamed := range map[string]bool{
		"panic: x\n\ngoroutine 7 [running]:\n" + frames: true,
		frames: true,
		"SIGQUIT: quit\n\ngoroutine 7 gp=0x1 m=nil [select]:\n" + frames:             false,
		"goroutine 7 [running]:\n" + frames + "level=INFO msg=\"etcd is serving\"\n": false,
		"goroutine 7 [running]:\nmain.main()\n\t/main.go:1 +0x1\n":                   false,
	} {
		if err := s.(backend.Explainer).Explain(0, output); (err != nil) != blamed {
			t.Errorf("%q is explained by %v", output, err)
		}
	}
}
