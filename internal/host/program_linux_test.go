package host

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAnUnprivilegedProgramIsNotRootAndStillReadsPrivateFiles(t *testing.T) {
	private := filepath.Join(t.TempDir(), "private")
	must(t, os.WriteFile(private, []byte("read\n"), 0o600))

	ran := 0
	for _, identity := range identities(os.Geteuid() == 0) {
		var output strings.Builder
		script := `[ "$(id -u)" != 0 ] && cat "$0"`
		program := Program{Path: "/bin/sh", Args: []string{"-c", script, private}, Output: &output}
		err := program.runAsAnyOf(t.Context(), []*syscall.SysProcAttr{identity})
		if err != nil && strings.HasPrefix(err.Error(), "start ") {
			t.Logf("this machine forbids one of the ways: %v", err)
			continue
		}
		ran++
		if err != nil || output.String() != "read\n" {
			t.Errorf("%+v gives %q, %v", identity, &output, err)
		}
	}
	if ran == 0 {
		t.Error("no way works")
	}
}
