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
	Version   string // as found, which need not be the pinned version
	Source    string // "config", the name of a variable, "cache", "Debian" or "Homebrew"
}

// Find looks for p in home, in the home that its environment variable names, in kctl's cache, and
// in Debian's and Homebrew's packages.
func (p Program) Find(home string) (Install, error) {
	if home != "" {
		return p.inNamedHome(home, "config")
	}
	if home := os.Getenv(p.HomeVariable); home != "" {
		return p.inNamedHome(home, p.HomeVariable)
	}
	if in, ok := p.inCache(); ok {
		return in, nil
	}
	if in, ok := p.inDebian(); ok {
		return in, nil
	}
	for _, home := range p.Homebrew {
		if in, ok := p.inHome(home, "Homebrew"); ok {
			return in, nil
		}
	}
	return Install{}, fmt.Errorf("%s is not installed; run `kctl setup %s`", p.Name, p.Name)
}

// inNamedHome fails if a home that the user has named does not hold p. Find does not go on to other places then,
// since running another version than the one asked for would spoil a measurement.
func (p Program) inNamedHome(home, source string) (Install, error) {
	in, ok := p.inHome(home, source)
	if !ok {
		return Install{}, fmt.Errorf("%s (from %s) holds no %s jars; correct it, or unset it and run `kctl setup %s`",
			home, source, p.Name, p.Name)
	}
	return in, nil
}

func (p Program) inCache() (Install, bool) {
	dir, err := p.cacheDir()
	if err != nil {
		return Install{}, false
	}
	return p.inHome(dir, "cache")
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
		if version, ok := p.versionIn(dir); ok {
			return Install{Classpath: filepath.Join(dir, "*"), Version: version, Source: source}, true
		}
	}
	return Install{}, false
}

// inDebian looks for Debian's package. Its classpath names each jar, since
// their directory is shared with every other Java package.
func (p Program) inDebian() (Install, bool) {
	if len(p.Debian) == 0 {
		return Install{}, false
	}
	for _, jar := range p.Debian {
		if _, err := os.Stat(jar); err != nil {
			return Install{}, false
		}
	}

	// The jars are listed by their plain names. Each has a second name with the version, and one is a link to the other.
	version, ok := p.versionIn(filepath.Dir(p.Debian[0]))
	if !ok {
		version = "unknown"
	}
	classpath := strings.Join(p.Debian, string(os.PathListSeparator))
	return Install{Classpath: classpath, Version: version, Source: "Debian"}, true
}

// versionIn looks for p's own jar in a directory, and returns the version in its name.
func (p Program) versionIn(dir string) (string, bool) {
	mainJar := regexp.MustCompile(p.MainJar)
	files, _ := os.ReadDir(dir) // A directory that cannot be read is as good as empty.
	for _, file := range files {
		if match := mainJar.FindStringSubmatch(file.Name()); match != nil {
			return match[1], true
		}
	}
	return "", false
}
