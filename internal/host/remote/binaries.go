package remote

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
)

// An executable is a kctl for one system.
type executable struct {
	path string
	hash string
	size int64
}

// An executableCache finds the kctl for each host's system, and hashes each file only once.
type executableCache struct {
	mu     sync.Mutex
	byPath map[string]executable
}

// forSystem returns the kctl for a host, given what `uname -sm` prints there.
func (c *executableCache) forSystem(uname string) (executable, error) {
	goos, goarch := parseUname(uname)
	// The host's answer becomes part of a path.
	if strings.ContainsAny(goos+goarch, "/. ") {
		return executable{}, fmt.Errorf("it calls its system %q", uname)
	}
	path, err := executablePath(goos, goarch)
	if err != nil {
		return executable{}, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.byPath[path]; ok {
		return known, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return executable{}, fmt.Errorf("it is %s/%s, and needs a kctl of this version at %s; "+
			"take it from the release, or build it with "+
			"`CGO_ENABLED=0 GOOS=%[1]s GOARCH=%[2]s go build -o %[3]s ./cmd/kctl`", goos, goarch, path)
	}
	hash, err := hashFiles(path)
	if err != nil {
		return executable{}, err
	}
	c.byPath[path] = executable{path: path, hash: hash, size: info.Size()}
	return c.byPath[path], nil
}

func parseUname(uname string) (goos, goarch string) {
	goos, goarch, _ = strings.Cut(strings.ToLower(uname), " ")
	switch goarch {
	case "x86_64":
		goarch = "amd64"
	case "aarch64":
		goarch = "arm64"
	}
	return goos, goarch
}

// executablePath returns the path of this binary, or of a kctl for another system.
// That lies beside this one, with the system in its name.
func executablePath(goos, goarch string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if goos == runtime.GOOS && goarch == runtime.GOARCH {
		return self, nil
	}
	return self + "-" + goos + "-" + goarch, nil
}

// hashFiles returns a name for the contents of some files, by which a host can tell that it has them already.
func hashFiles(paths ...string) (string, error) {
	sum := sha256.New()
	for _, path := range paths {
		if err := copyFile(sum, path); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%.16x", sum.Sum(nil)), nil
}

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}
