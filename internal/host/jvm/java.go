// Package jvm finds Java and the Java programs that kctl runs, and fetches pinned versions of them.
package jvm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/kctl/kctl/internal/host"
)

// Java returns the path of the java command: that of JAVA_HOME if it is set, or else the one on PATH.
func Java() (string, error) {
	if home := os.Getenv("JAVA_HOME"); home != "" {
		path, err := host.LookPath(filepath.Join(home, "bin", "java"))
		if err != nil {
			return "", fmt.Errorf("JAVA_HOME is %s, which has no bin/java; correct it or unset it", home)
		}
		return path, nil
	}
	path, err := host.LookPath("java")
	if err != nil {
		return "", fmt.Errorf("java is not installed; run `%s`", installCommand(runtime.GOOS))
	}
	return path, nil
}

// installCommand installs both Java and Maven, so that a user who lacks both gets only one error.
func installCommand(goos string) string {
	if goos == "darwin" {
		return "brew install --cask temurin && brew install maven"
	}
	return "sudo apt-get install default-jre-headless maven"
}

// A Version is that of a Java runtime.
type Version struct {
	Full  string // such as "17.0.15"
	Major int    // such as 17; 8 for "1.8.0"
}

// knownVersions has each Version by its command's path. A plan asks for every size that it tries,
// and each answer takes the start of a JVM.
var knownVersions sync.Map

// JavaVersion runs the java command at path and returns the version that it prints.
func JavaVersion(ctx context.Context, path string) (Version, error) {
	if known, ok := knownVersions.Load(path); ok {
		return known.(Version), nil
	}

	// macOS has a java command that only fails until a runtime is installed.
	out, err := host.Run(ctx, "", path, "-version")
	if err != nil {
		return Version{}, fmt.Errorf("%s does not run (%w); run `%s`", path, err, installCommand(runtime.GOOS))
	}

	// The groups are the full version, and its major number.
	m := regexp.MustCompile(`version "((?:1\.)?(\d+)[^"]*)"`).FindStringSubmatch(out)
	if m == nil {
		line, _, _ := strings.Cut(out, "\n")
		return Version{}, fmt.Errorf("%s -version printed %q, which names no version; set JAVA_HOME to a Java runtime",
			path, line)
	}
	major, _ := strconv.Atoi(m[2])
	version := Version{Full: m[1], Major: major}
	knownVersions.Store(path, version)
	return version, nil
}

// Java returns a java command that is new enough to run p, and its version.
func (p Program) Java(ctx context.Context) (string, Version, error) {
	path, err := Java()
	if err != nil {
		return "", Version{}, err
	}
	v, err := JavaVersion(ctx, path)
	if err != nil {
		return "", Version{}, err
	}
	return path, v, p.Accept(path, v)
}

// Accept refuses a java command that is too old to run p.
func (p Program) Accept(path string, v Version) error {
	if v.Major < p.MinJava {
		return fmt.Errorf("%s needs Java %d or later, but %s is %s; set JAVA_HOME to a newer one",
			p.Name, p.MinJava, path, v.Full)
	}
	return nil
}

// At returns the environment entry, NAME=VALUE, that makes Find look in a home.
func (p Program) At(home string) string { return p.HomeVariable + "=" + home }
