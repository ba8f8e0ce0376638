package topology

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), len(p)/len(e))), nil
}

func TestInputPastALimitIsRefusedBeforeItsEnd(t *testing.T) {
	tests := []struct{ start, repeated, want string }{
		{"\n", "x", "line 2: longer than the limit of 1 MiB"},
		{`{"a":"`, "x", "longer than the limit of 1 MiB"},
		{`{"partitions":[`, " ", "longer than the limit of 1 MiB"},
		{`{"a":`, "[", "nested deeper"},
		{"", "\x00", "not UTF-8 text"},
	}
	for _, test := range tests {
		stdin := io.MultiReader(strings.NewReader(test.start), endless(test.repeated))
		_, err := Load(t.Context(), "-", Options{Stdin: stdin})
		wantInputError(t, err, test.want)
	}
}

func TestAStreamPastItsBoundIsRefused(t *testing.T) {
	stream := &boundedReader{ctx: t.Context(), r: endless("x"), bytesLeft: 1 << 16}
	if _, err := io.Copy(io.Discard, stream); !errors.Is(err, errTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestAPathThatCannotBeReadIsAnInputError(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "sparse")

	_, err := Load(t.Context(), path, Options{})
	wantInputError(t, err, "sparse: no such file")

	_, err = Load(t.Context(), dir, Options{})
	wantInputError(t, err, "is a directory")

	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, maxInputBytes+1); err != nil {
		t.Fatal(err)
	}
	_, err = Load(t.Context(), path, Options{})
	wantInputError(t, err, "larger than the limit of 2 GiB")
}

func TestManyWarningsOfOneKindHideNoOther(t *testing.T) {
	repeats := strings.Repeat(describeRow("a", 0, "1"), 1006)
	gap := describeRow("z", 1, "1")

	got := mustLoadText(t, repeats+gap).Warnings
	if len(got) != 6 {
		t.Fatalf("got %q, want five warnings of repeats and one of the gap", got)
	}
	if !strings.HasSuffix(got[4], "(and 1,000 more like this)") {
		t.Errorf("the last warning of a repeat is %q", got[4])
	}
	if !strings.Contains(got[5], "topic z is missing") {
		t.Errorf("the warning of the gap is %q", got[5])
	}
}

func TestCancellingEndsAWaitForInput(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r, w := io.Pipe()
	defer w.Close()
	go func() {
		// The write returns once Load is reading.
		_, _ = w.Write([]byte("Topic"))
		cancel()
	}()

	if _, err := Load(ctx, "-", Options{Stdin: r}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
