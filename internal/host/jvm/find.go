package jvm

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// An Install is a program that is ready to run.
type Install struct {
	Classpath string
	Version   string // as found, which need not be the pinned one
	Source    string // "config", the name of a variable, "cache", "Debian" or "Homebrew"
}

// Find looks for p in home, in the home that its environment variable names, in kctl's cache, and
// in Debian's and Homebrew's packages. A home that is named and does not hold p is an error:
// running another version than the one asked for would spoil a measurement.
func (p Program) Find(home string) (Install, error) {
	source := "config"
	if home == "" {
		home, source = os.Getenv(p.homeVar), p.homeVar
	}
	if home != "" {
		if in, ok := p.inHome(home, source); ok {
			return in, nil
		}
		return Install{}, fmt.Errorf("%s (from %s) holds no %s jars; correct it, or unset it and run `kctl setup %s`", home, source, p.Name, p.Name)
	}
	if dir, err := p.cacheDir(); err == nil {
		if in, ok := p.inHome(dir, "cache"); ok {
			return in, nil
		}
	}
	if in, ok := p.inDebian(); ok {
		return in, nil
	}
	for _, home := range p.homebrew {
		if in, ok := p.inHome(home, "Homebrew"); ok {
			return in, nil
		}
	}
	return Install{}, fmt.Errorf("%s is not installed; run `kctl setup %s`", p.Name, p.Name)
}

func (p Program) cacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a cache directory for %s: %w", p.Name, err)
	}
	return filepath.Join(cache, "kctl", p.Name+"-"+p.Version), nil
}

// inHome looks where Apache's archives, Homebrew and Fetch keep their jars.
func (p Program) inHome(home, source string) (Install, bool) {
	home, err := filepath.Abs(home)
	if err != nil {
		return Install{}, false
	}
	for _, sub := range []string{"lib", "libs", "libexec/lib", "libexec/libs", "libexec", "."} {
		dir := filepath.Join(home, sub)
		files, _ := os.ReadDir(dir) // a directory that cannot be read holds nothing for us
		for _, f := range files {
			if version, ok := p.versionOf(f.Name()); ok {
				return Install{Classpath: filepath.Join(dir, "*"), Version: version, Source: source}, true
			}
		}
	}
	return Install{}, false
}

// inDebian names each jar, since their directory is shared with every other Java package.
func (p Program) inDebian() (Install, bool) {
	if len(p.debian) == 0 {
		return Install{}, false
	}
	for _, jar := range p.debian {
		if _, err := os.Stat(jar); err != nil {
			return Install{}, false
		}
	}
	in := Install{Classpath: strings.Join(p.debian, string(os.PathListSeparator)), Version: "unknown", Source: "Debian"}
	// One of the plain and the versioned name is a link to the other.
	files, _ := os.ReadDir(filepath.Dir(p.debian[0]))
	for _, f := range files {
		if version, ok := p.versionOf(f.Name()); ok {
			in.Version = version
			break
		}
	}
	return in, true
}

func (p Program) versionOf(file string) (string, bool) {
	m := regexp.MustCompile(p.mainJar).FindStringSubmatch(file)
	if m == nil {
		return "", false
	}
	return m[1], true
}
