package jvm

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/kctl/kctl/internal/host"
)

// Fetch puts the pinned version of p into kctl's cache with Maven, unless it is there already.
// The jars appear by one rename, so a fetch that is cut short, or that races another, is harmless.
func (p Program) Fetch(ctx context.Context, progress io.Writer) (Install, error) {
	dir, err := p.cacheDir()
	if err != nil {
		return Install{}, err
	}
	if in, ok := p.inHome(dir, "cache"); ok {
		return in, nil
	}

	if _, _, err := p.Java(ctx); err != nil {
		return Install{}, err
	}
	mvn, err := host.LookPath("mvn")
	if err != nil {
		return Install{}, fmt.Errorf("fetching %s needs Maven, which is not installed; run `%s`",
			p.Name, installCommand(runtime.GOOS))
	}

	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return Install{}, fmt.Errorf("create kctl's cache: %w", err)
	}
	work, err := os.MkdirTemp(filepath.Dir(dir), ".fetch-"+p.Name+"-")
	if err != nil {
		return Install{}, fmt.Errorf("write to kctl's cache: %w", err)
	}
	defer os.RemoveAll(work)

	fmt.Fprintf(progress, "Fetching %s %s with Maven into %s\n", p.Name, p.Version, dir)
	if err := p.download(ctx, mvn, work); err != nil {
		return Install{}, fmt.Errorf("fetch %s %s: %w", p.Name, p.Version, err)
	}
	if _, ok := p.inHome(work, "cache"); !ok {
		return Install{}, fmt.Errorf("fetch %s %s: Maven succeeded but left no %s jar; check Maven's settings",
			p.Name, p.Version, p.Name)
	}

	// The rename fails if another fetch has finished first, so what counts is whether the jars are there afterwards.
	renameErr := os.Rename(work, dir)
	if in, ok := p.inHome(dir, "cache"); ok {
		return in, nil
	}
	return Install{}, fmt.Errorf("%s is in the way; remove it and run `kctl setup %s` again: %w",
		dir, p.Name, renameErr)
}

// download leaves p's jars in work/lib.
func (p Program) download(ctx context.Context, mvn, work string) error {
	pom, err := xml.MarshalIndent(p.project(), "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(work, "pom.xml"), pom, 0o600); err != nil {
		return err
	}

	out, err := host.Run(ctx, work, mvn, "--batch-mode", "--quiet", "--strict-checksums",
		"dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=lib")
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("mvn failed (%w): %s%s", err, mavenFailure(out), proxyAdvice())
	}
	return nil
}

// A mavenProject is a pom.xml.
type mavenProject struct {
	XMLName      xml.Name   `xml:"project"`
	Model        string     `xml:"modelVersion"`
	Group        string     `xml:"groupId"`
	ID           string     `xml:"artifactId"`
	Version      string     `xml:"version"`
	Dependencies []artifact `xml:"dependencies>dependency"`
}

// An artifact is a dependency in a pom.xml.
type artifact struct {
	Group    string      `xml:"groupId"`
	ID       string      `xml:"artifactId"`
	Version  string      `xml:"version"`
	Excluded []exclusion `xml:"exclusions>exclusion"`
}

// An exclusion leaves out one of the dependencies of an artifact.
type exclusion struct {
	Group string `xml:"groupId"`
	ID    string `xml:"artifactId"`
}

func (p Program) project() mavenProject {
	var excluded []exclusion
	for _, name := range p.Excluded {
		group, id, _ := strings.Cut(name, ":")
		excluded = append(excluded, exclusion{Group: group, ID: id})
	}

	project := mavenProject{Model: "4.0.0", Group: "kctl", ID: p.Name, Version: p.Version}
	for _, name := range p.Artifacts {
		group, rest, _ := strings.Cut(name, ":")
		id, version, _ := strings.Cut(rest, ":")
		dependency := artifact{Group: group, ID: id, Version: version, Excluded: excluded}
		project.Dependencies = append(project.Dependencies, dependency)
	}
	return project
}

// mavenFailure picks the line of Maven's output that says what went wrong: its first error, or else its last line.
func mavenFailure(out string) string {
	lines := strings.Split(strings.TrimSpace(out), "\n")
	for _, line := range lines {
		if _, text, ok := strings.Cut(line, "[ERROR] "); ok {
			return text
		}
	}
	return lines[len(lines)-1]
}
