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

// These scripts stand in for java and mvn.
const (
	java17      = `echo 'openjdk version "17.0.15" 2025-04-15' >&2`
	goodMvn     = `/bin/mkdir lib && : > lib/zookeeper-3.9.6.jar`
	oldJava     = `echo 'java version "1.8.0_402"'`
	halfDoneMvn = goodMvn + "; echo '[ERROR] no network'; echo '[ERROR] more'; exit 1"
)

const setupTip = "run `kctl setup zookeeper`"

// bareMachine returns ZooKeeper as a machine sees it that has an empty cache,
// no packages, and only the given scripts on PATH.
func bareMachine(t *testing.T, scripts map[string]string) Program {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", home)
	t.Setenv("PATH", t.TempDir())
	t.Setenv("JAVA_HOME", "")
	t.Setenv("ZOOKEEPER_HOME", "")
	for name, script := range scripts {
		writeScript(t, filepath.Join(os.Getenv("PATH"), name), script)
	}

	p := ZooKeeper()
	p.Debian = nil
	p.Homebrew = nil
	return p
}

func writeScript(t *testing.T, path, script string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
}

// writeJar makes a file that passes for a jar, since only its name is looked at.
func writeJar(t *testing.T, path string) {
	t.Helper()
	writeScript(t, path, "")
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
	wantFound := func(home, source, version string) {
		t.Helper()
		in, err := p.Find(home)
		if err != nil || in.Source != source || in.Version != version {
			t.Fatalf("found %+v, %v; want %s from %s", in, err, version, source)
		}
	}
	_, err := p.Find("")
	wantError(t, err, setupTip)

	p.Homebrew = []string{filepath.Join(root, "brew")}
	writeJar(t, filepath.Join(root, "brew/libexec/zookeeper-3.9.1.jar"))
	wantFound("", "Homebrew", "3.9.1")

	p.Debian = []string{filepath.Join(root, "java/zookeeper.jar")}
	writeJar(t, p.Debian[0])
	writeJar(t, filepath.Join(root, "java/zookeeper-3.8.0.jar"))
	wantFound("", "Debian", "3.8.0")

	cache, _ := p.cacheDir()
	writeJar(t, filepath.Join(cache, "lib/zookeeper-3.9.6.jar"))
	wantFound("", "cache", "3.9.6")

	t.Setenv("ZOOKEEPER_HOME", filepath.Join(root, "env"))
	writeJar(t, filepath.Join(root, "env/lib/zookeeper-3.9.2.jar"))
	wantFound("", "ZOOKEEPER_HOME", "3.9.2")

	writeJar(t, filepath.Join(root, "own/lib/zookeeper-3.9.3.jar"))
	wantFound(filepath.Join(root, "own"), "config", "3.9.3")
}

func TestNamedHomeWithoutTheProgramDoesNotFallThrough(t *testing.T) {
	p := bareMachine(t, nil)
	cache, _ := p.cacheDir()
	writeJar(t, filepath.Join(cache, "lib/zookeeper-3.9.6.jar"))
	home := t.TempDir()
	writeJar(t, filepath.Join(home, "lib/zookeeper-jute-3.9.6.jar"))

	_, err := p.Find(home)
	wantError(t, err, home+" (from config)")
	t.Setenv("ZOOKEEPER_HOME", home)
	_, err = p.Find("")
	wantError(t, err, home+" (from ZOOKEEPER_HOME)")
}

func TestKafkaIsFoundInItsArchiveLayout(t *testing.T) {
	home := t.TempDir()
	writeJar(t, filepath.Join(home, "libs/kafka_2.13-4.1.0.jar"))
	want := Install{Classpath: filepath.Join(home, "libs/*"), Version: "4.1.0", Source: "config"}
	in, err := Kafka().Find(home)
	if err != nil || in != want {
		t.Fatalf("found %+v, %v; want %+v", in, err, want)
	}
}

func TestJavaHomeComesBeforePath(t *testing.T) {
	p := bareMachine(t, map[string]string{"java": java17})
	home := t.TempDir()
	t.Setenv("JAVA_HOME", home)
	_, err := Java()
	wantError(t, err, "JAVA_HOME is "+home)

	writeScript(t, filepath.Join(home, "bin/java"), `echo 'java version "21" 2023-09-19'`)
	_, v, err := p.Java(t.Context())
	if err != nil || v != (Version{Full: "21", Major: 21}) {
		t.Fatalf("got Java %+v, %v; want 21", v, err)
	}
}

func TestFailedFetchSaysWhyAndInstallsNothing(t *testing.T) {
	type scripts = map[string]string
	cases := []struct {
		name    string
		scripts scripts
		want    string
	}{
		{"no Java", scripts{"mvn": goodMvn}, installCommand(runtime.GOOS)},
		{"broken Java", scripts{"java": "exit 1", "mvn": goodMvn}, installCommand(runtime.GOOS)},
		{"old Java", scripts{"java": oldJava, "mvn": goodMvn}, "needs Java 11"},
		{"no Maven", scripts{"java": java17}, installCommand(runtime.GOOS)},
		{"half done", scripts{"java": java17, "mvn": halfDoneMvn}, "no network"},
		{"no jars", scripts{"java": java17, "mvn": "true"}, "left no zookeeper jar"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			p := bareMachine(t, c.scripts)
			_, err := p.Fetch(t.Context(), io.Discard)
			wantError(t, err, c.want)

			_, err = p.Find("")
			wantError(t, err, setupTip)
			cache, _ := p.cacheDir()
			left, _ := os.ReadDir(filepath.Dir(cache))
			if len(left) > 0 {
				t.Errorf("left %v in the cache", left)
			}
		})
	}
}

// cancelOnWrite interrupts a fetch when it reports that it has begun.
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
		in, err := p.Fetch(t.Context(), io.Discard)
		if err != nil || in.Version != p.Version {
			t.Errorf("fetched %+v, %v", in, err)
		}
	}
	var fetches sync.WaitGroup
	for range 4 {
		fetches.Go(fetch)
	}
	fetches.Wait()

	// Once the jars are in the cache, a fetch needs neither Maven nor Java.
	t.Setenv("PATH", "")
	fetch()
}
