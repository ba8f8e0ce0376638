package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"
)

// [!] find TEXT DIR: checks that some file holds the text, or that none does.
func find(ts *testscript.TestScript, negated bool, args []string) {
	text, dir := args[0], args[1]
	var holders []string
	eachFile(ts, dir, func(path string, data []byte) {
		if bytes.Contains(data, []byte(text)) {
			holders = append(holders, path)
		}
	})

	found := len(holders) > 0
	wantFound := !negated
	if found != wantFound {
		ts.Fatalf("the files that hold %q are %v", text, holders)
	}
}

// digest DIR: prints a digest of the names and contents of its files.
func digest(ts *testscript.TestScript, args []string) {
	sum := sha256.New()
	eachFile(ts, args[0], func(path string, data []byte) {
		fmt.Fprintf(sum, "%s %d %s", path, len(data), data)
	})
	fmt.Fprintf(ts.Stdout(), "%x\n", sum.Sum(nil))
}

// expand FILE: replaces the variables in a file with their values.
func expand(ts *testscript.TestScript, args []string) {
	file := args[0]
	overwrite(ts, file, os.Expand(ts.ReadFile(file), ts.Getenv))
}

// replace FILE PATTERN TEXT: replaces every match in a file, which must have one.
func replace(ts *testscript.TestScript, args []string) {
	file := args[0]
	pattern := compile(ts, args[1])
	old := ts.ReadFile(file)
	if !pattern.MatchString(old) {
		ts.Fatalf("%s has no %s", file, pattern)
	}
	overwrite(ts, file, pattern.ReplaceAllLiteralString(old, args[2]))
}

// shorten BYTES PATH: cuts a file, or each in a directory, to at most so many bytes.
func shorten(ts *testscript.TestScript, args []string) {
	size := number(ts, args[0])
	eachFile(ts, args[1], func(path string, data []byte) {
		ts.Check(os.Truncate(path, int64(min(size, len(data)))))
	})
}

// flip FILE: flips a bit near its end.
func flip(ts *testscript.TestScript, args []string) {
	file := args[0]
	data := []byte(ts.ReadFile(file))
	data[len(data)-5] ^= 1
	overwrite(ts, file, string(data))
}

func overwrite(ts *testscript.TestScript, file, content string) {
	ts.Check(os.WriteFile(ts.MkAbs(file), []byte(content), 0o600))
}

// eachFile visits every regular file at or below a path.
func eachFile(ts *testscript.TestScript, root string, visit func(path string, data []byte)) {
	err := filepath.WalkDir(ts.MkAbs(root), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if !entry.Type().IsRegular() {
			return nil
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		visit(path, data)
		return nil
	})
	ts.Check(err)
}
