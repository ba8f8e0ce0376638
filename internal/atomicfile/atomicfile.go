// Package atomicfile replaces files so that a crash leaves either the old content or the new.
package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Write replaces a file, and returns once the new content is durable.
func Write(path string, data []byte, mode fs.FileMode) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()

	draft, err := os.CreateTemp(dir.Name(), draftPrefix(path)+"*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := fill(draft, data, mode); err != nil {
		_ = draft.Close()
		return err
	}
	if err := draft.Close(); err != nil {
		return err
	}

	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	return dir.Sync()
}

func draftPrefix(path string) string { return "." + filepath.Base(path) + "." }

// RemoveDrafts deletes what a process left that died within Write. Nobody may be writing the file now.
func RemoveDrafts(path string) error {
	dir := filepath.Dir(path)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		// A draft's name ends in a random number, unlike that of an editor's file.
		rest, hasPrefix := strings.CutPrefix(entry.Name(), draftPrefix(path))
		if _, err := strconv.ParseUint(rest, 10, 32); !hasPrefix || err != nil {
			continue
		}
		if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// fill gives a new file its content and its mode, durably.
func fill(f *os.File, data []byte, mode fs.FileMode) error {
	if _, err := f.Write(data); err != nil {
		return err
	}
	if err := f.Chmod(mode); err != nil {
		return err
	}
	return f.Sync()
}

// Sync makes a file's content durable, or a directory's entries.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		_ = f.Close()
		return err
	}
	return f.Close()
}
