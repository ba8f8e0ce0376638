package local

import (
	"bytes"
	"encoding/binary"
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

// usedBytes covers all that the test writes to a file. What lies beyond is the zeros that etcd sets aside.
const usedBytes = 1 << 20

// memberFiles are those of a stopped member, with their sound contents.
type memberFiles struct {
	database string
	walDir   string
	segment  string // the WAL's only one
	sound    map[string][]byte
}

func readMemberFiles(t *testing.T, dir string) memberFiles {
	f := memberFiles{
		database: datadir.ToBackendFileName(dir),
		walDir:   datadir.ToWALDir(dir),
		sound:    map[string][]byte{},
	}
	segments, err := filepath.Glob(filepath.Join(f.walDir, "*.wal"))
	must(t, err)
	f.segment = segments[0]

	for _, path := range []string{f.database, f.segment} {
		must(t, os.Truncate(path, usedBytes))
		f.sound[path], err = os.ReadFile(path)
		must(t, err)
	}
	return f
}

func (f memberFiles) restore(t *testing.T) {
	must(t, os.RemoveAll(f.walDir))
	must(t, os.Mkdir(f.walDir, 0o700))
	for path, content := range f.sound {
		must(t, os.WriteFile(path, content, 0o600))
	}
}

func (f memberFiles) overwrite(path string, from, n int) error {
	content := bytes.Clone(f.sound[path])
	copy(content[from:], bytes.Repeat([]byte{0xa5}, n))
	return os.WriteFile(path, content, 0o600)
}

// renumberLeaves gives a wrong number to each page of the database that holds the test's values.
func (f memberFiles) renumberLeaves() error {
	content := bytes.Clone(f.sound[f.database])
	pageBytes := os.Getpagesize()
	for number := 2; number < usedBytes/pageBytes; number++ {
		page := content[number*pageBytes:][:pageBytes]
		// A page starts with its own number, unless it continues another.
		hasHeader := binary.NativeEndian.Uint64(page) == uint64(number)
		if hasHeader && bytes.Contains(page, []byte("vvvv")) {
			page[0]++
		}
	}
	return os.WriteFile(f.database, content, 0o600)
}

// wantRefusal starts the member as a process, and expects what the user is told of its exit to have all of texts.
func (m *testMember) wantRefusal(t *testing.T, texts ...string) {
	t.Helper()
	ctx := testcluster.Context(t)
	output, _ := exec.CommandContext(ctx, os.Args[0], "-kctl.serve", m.args[0]).CombinedOutput()
	must(t, ctx.Err())

	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	told := lines[len(lines)-1]
	if explained := m.cluster.Explain(0, string(output)); explained != nil {
		told = explained.Error()
	}
	for _, text := range texts {
		if !strings.Contains(told, text) {
			t.Fatalf("%q does not say %q; the member's output was:\n%s", told, text, output)
		}
	}
}

func TestMemberThatCannotStartNamesTheFileOrPortAndTheRemedy(t *testing.T) {
	t.Parallel()
	// The WAL gets a snapshot, and some entries after it.
	const snapshotEvery = 20
	m := startMember(t, func(t *tuning) { t.RaftEntries = snapshotEvery })
	for i := range snapshotEvery + 10 {
		m.put(t, fmt.Sprint("k", i), strings.Repeat("v", 2000))
	}
	m.stop(t)

	f := readMemberFiles(t, m.spec.Dir)
	page := os.Getpagesize()
	cases := []struct {
		name   string
		named  string
		damage func() error
	}{
		{"TruncatedDatabase", f.database, func() error { return os.Truncate(f.database, int64(3*page)) }},
		{"DatabaseWithoutAHeader", f.database, func() error { return f.overwrite(f.database, 0, 2*page) }},
		{"OverwrittenDatabase", f.database, func() error { return f.overwrite(f.database, 2*page, usedBytes) }},
		{"DamagedLeafOfTheDatabase", f.database, f.renumberLeaves},
		{"MissingDatabase", f.database, func() error { return os.Remove(f.database) }},
		{"TruncatedLog", f.walDir, func() error { return os.Truncate(f.segment, 10_000) }},
		{"EmptyLog", f.walDir, func() error { return os.Truncate(f.segment, 0) }},
		{"OverwrittenLog", f.walDir, func() error { return f.overwrite(f.segment, 10_000, 100) }},
		{"MissingLog", f.walDir, func() error { return os.RemoveAll(f.walDir) }},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			f.restore(t)
			must(t, c.damage())
			m.wantRefusal(t, c.named, "kctl cluster down --purge")
		})
	}

	t.Run("TakenPort", func(t *testing.T) {
		f.restore(t)
		taken, err := net.Listen("tcp", m.spec.Client)
		must(t, err)
		defer taken.Close()
		m.wantRefusal(t, m.spec.Client, "stop the program that has the port")
	})
}

func TestOnlyACrashOnAFileIsBlamedOnIt(t *testing.T) {
	c := &Cluster{config: backend.Config{Members: []backend.StoreMember{{Dir: "d"}}}}
	const frames = "go.etcd.io/bbolt.(*DB).freepages()\n\t/bbolt/db.go:1293 +0x16d\n"

	crashes := []string{
		"panic: x\n\ngoroutine 7 [running]:\n" + frames,
		frames,
	}
	for _, output := range crashes {
		if err := c.Explain(0, output); err == nil {
			t.Errorf("%q is not explained", output)
		}
	}

	others := []string{
		"SIGQUIT: quit\n\ngoroutine 7 gp=0x1 m=nil [select]:\n" + frames,
		"goroutine 7 [running]:\n" + frames + "level=INFO msg=\"etcd is serving\"\n",
		"goroutine 7 [running]:\nmain.main()\n\t/main.go:1 +0x1\n",
	}
	for _, output := range others {
		if err := c.Explain(0, output); err != nil {
			t.Errorf("%q is explained by %v", output, err)
		}
	}
}
