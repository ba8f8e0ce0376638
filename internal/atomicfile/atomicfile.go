// Package atomicfile replaces files so that a crash leaves either the old content or the new.
package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces a file, and returns once the new content is durable.
func Write(path string, data []byte, mode fs.FileMode) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()

	draft, err := os.CreateTemp(dir.Name(), "."+filepath.Base(path)+".*")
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
