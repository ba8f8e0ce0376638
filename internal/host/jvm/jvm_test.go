package jvm

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

const (
	java17   = `echo 'openjdk version "17.0.15" 2025-04-15' >&2`
	goodMvn  = `/bin/mkdir lib && : > lib/zookeeper-3.9.6.jar`
	setupTip = "run `kctl setup zookeeper`"
)

// bareMachine has an empty cache, no packages, and only the given scripts on PATH.
func bareMachine(t *testing.T, scripts map[string]string) Program {
	t.Helper()
	home := t.TempDir()
	for key, value := range map[string]string{"HOME": home, "XDG_CACHE_HOME": home, "PATH": t.TempDir(), "JAVA_HOME": "", "ZOOKEEPER_HOME": ""} {
		t.Setenv(key, value)
	}
	for name, script := range scripts {
		put(t, filepath.Join(os.Getenv("PATH"), name), script)
	}
	p := ZooKeeper()
	p.debian, p.homebrew = nil, nil
	return p
}

func put(t *testing.T, path, script string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700)); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got error %q, want one line with %q", err, text)
	}
}

func TestFindPrefersConfigThenVariableThenCacheThenPackages(t *testing.T) {
	p := bareMachine(t, nil)
	root := t.TempDir()
	want := func(home, source, version string) {
		t.Helper()
		if in, err := p.Find(home); err != nil || in.Source != source || in.Version != version {
			t.Fatalf("found %+v, %v; want %s from %s", in, err, version, source)
		}
	}
	_, err := p.Find("")
	wantError(t, err, setupTip)

	p.homebrew = []string{filepath.Join(root, "brew")}
	put(t, filepath.Join(root, "brew/libexec/zookeeper-3.9.1.jar"), "")
	want("", "Homebrew", "3.9.1")

	p.debian = []string{filepath.Join(root, "java/zookeeper.jar")}
	put(t, p.debian[0], "")
	put(t, filepath.Join(root, "java/zookeeper-3.8.0.jar"), "")
	want("", "Debian", "3.8.0")

	cache, _ := p.cacheDir()
	put(t, filepath.Join(cache, "lib/zookeeper-3.9.6.jar"), "")
	want("", "cache", "3.9.6")

	t.Setenv("ZOOKEEPER_HOME", filepath.Join(root, "env"))
	put(t, filepath.Join(root, "env/lib/zookeeper-3.9.2.jar"), "")
	want("", "ZOOKEEPER_HOME", "3.9.2")

	put(t, filepath.Join(root, "own/lib/zookeeper-3.9.3.jar"), "")
	want(filepath.Join(root, "own"), "config", "3.9.3")
}

func TestNamedHomeWithoutTheProgramDoesNotFallThrough(t *testing.T) {
	p := bareMachine(t, nil)
	cache, _ := p.cacheDir()
	put(t, filepath.Join(cache, "lib/zookeeper-3.9.6.jar"), "")
	home := t.TempDir()
	put(t, filepath.Join(home, "lib/zookeeper-jute-3.9.6.jar"), "")

	_, err := p.Find(home)
	wantError(t, err, home+" (from config)")
	t.Setenv("ZOOKEEPER_HOME", home)
	_, err = p.Find("")
	wantError(t, err, home+" (from ZOOKEEPER_HOME)")
}

func TestKafkaIsFoundInItsArchiveLayout(t *testing.T) {
	home := t.TempDir()
	put(t, filepath.Join(home, "libs/kafka_2.13-4.1.0.jar"), "")
	want := Install{Classpath: filepath.Join(home, "libs/*"), Version: "4.1.0", Source: "config"}
	if in, err := Kafka().Find(home); err != nil || in != want {
		t.Fatalf("found %+v, %v; want %+v", in, err, want)
	}
}

func TestJavaHomeComesBeforePath(t *testing.T) {
	p := bareMachine(t, map[string]string{"java": java17})
	home := t.TempDir()
	t.Setenv("JAVA_HOME", home)
	_, err := Java()
	wantError(t, err, "JAVA_HOME is "+home)

	put(t, filepath.Join(home, "bin/java"), `echo 'java version "21" 2023-09-19'`)
	if _, v, err := p.Java(t.Context()); err != nil || v != (Version{"21", 21}) {
		t.Fatalf("got Java %+v, %v; want 21", v, err)
	}
}

func TestFailedFetchSaysWhyAndInstallsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		scripts map[string]string
		want    string
	}{
		"no Java":     {map[string]string{"mvn": goodMvn}, installCommand(runtime.GOOS)},
		"broken Java": {map[string]string{"java": "exit 1", "mvn": goodMvn}, installCommand(runtime.GOOS)},
		"old Java":    {map[string]string{"java": `echo 'java version "1.8.0_402"'`, "mvn": goodMvn}, "needs Java 11"},
		"no Maven":    {map[string]string{"java": java17}, installCommand(runtime.GOOS)},
		"half done":   {map[string]string{"java": java17, "mvn": goodMvn + "; echo '[ERROR] no network'; echo '[ERROR] more'; exit 1"}, "no network"},
		"no jars":     {map[string]string{"java": java17, "mvn": "true"}, "left no zookeeper jar"},
	} {
		t.Run(name, func(t *testing.T) {
			p := bareMachine(t, c.scripts)
			_, err := p.Fetch(t.Context(), io.Discard)
			wantError(t, err, c.want)
			_, err = p.Find("")
			wantError(t, err, setupTip)
			cache, _ := p.cacheDir()
			if left, _ := os.ReadDir(filepath.Dir(cache)); len(left) > 0 {
				t.Errorf("left %v in the cache", left)
			}
		})
	}
}

type cancelOnWrite context.CancelFunc

func (cancel cancelOnWrite) Write(p []byte) (int, error) {
	cancel()
	return len(p), nil
}

func TestInterruptedFetchInstallsNothing(t *testing.T) {
	p := bareMachine(t, map[string]string{"java": java17, "mvn": goodMvn})
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := p.Fetch(ctx, cancelOnWrite(cancel)); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the cancellation", err)
	}
	_, err := p.Find("")
	wantError(t, err, setupTip)
}

func TestConcurrentAndRepeatedFetchesAllSucceed(t *testing.T) {
	p := bareMachine(t, map[string]string{"java": java17, "mvn": goodMvn})
	fetch := func() {
		if in, err := p.Fetch(t.Context(), io.Discard); err != nil || in.Version != p.Version {
			t.Errorf("fetched %+v, %v", in, err)
		}
	}
	var fetches sync.WaitGroup
	for range 4 {
		fetches.Go(fetch)
	}
	fetches.Wait()
	t.Setenv("PATH", "") // from now on it needs neither Maven nor Java
	fetch()
}
