package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// Each line of released.txt has a command and its flags, or the word "config" and the keys, with a colon between them.
func TestEveryReleasedCommandFlagAndKeyStillExists(t *testing.T) {
	list, err := os.ReadFile("testdata/released.txt")
	if err != nil {
		t.Fatal(err)
	}
	settings := outputOf(t, "kctl config show --format json")

	for line := range strings.Lines(string(list)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		subject, names, _ := strings.Cut(line, ":")
		if subject == "config" {
			checkKeysExist(t, settings, strings.Fields(names))
		} else {
			checkCommandExists(t, subject, strings.Fields(names))
		}
	}
}

func outputOf(t *testing.T, command string) []byte {
	t.Helper()
	words := strings.Fields(command)
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Env = []string{noRaceSleep}
	out, err := cmd.Output()
	if err != nil {
		t.Errorf("%s: %v", command, err)
	}
	return out
}

func checkCommandExists(t *testing.T, command string, flags []string) {
	t.Helper()
	help := outputOf(t, command+" --help")
	usageLine := regexp.MustCompile(`Usage:\n +` + command + `\s`)
	if !usageLine.Match(help) {
		t.Errorf("%s is gone", command)
	}
	for _, flag := range flags {
		flagLine := regexp.MustCompile(`(?m)^ +(-\w, )?` + flag + `[ ,]`)
		if !flagLine.Match(help) {
			t.Errorf("%s has lost %s", command, flag)
		}
	}
}

func checkKeysExist(t *testing.T, settings json.RawMessage, keys []string) {
	t.Helper()
	for _, key := range keys {
		if !hasKey(settings, key) {
			t.Errorf("the config key %s is gone", key)
		}
	}
}

func hasKey(value json.RawMessage, key string) bool {
	for part := range strings.SplitSeq(key, ".") {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(value, &fields); err != nil {
			return false
		}
		value = fields[part]
	}
	return value != nil
}
