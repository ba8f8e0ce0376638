package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/kv"
)

// An installation is the directory of PostgreSQL's programs.
type installation string

func (dir installation) program(name string, args ...string) kv.Program {
	return kv.Program{Path: filepath.Join(string(dir), name), Args: args}
}

func (dir installation) isWhole() bool {
	for _, name := range []string{"postgres", "initdb", "pg_basebackup", "pg_isready"} {
		if _, err := os.Stat(filepath.Join(string(dir), name)); err != nil {
			return false
		}
	}
	return true
}

// find looks on the PATH, and then for the newest of the packages of Debian, Red Hat and Homebrew.
func find(options backend.Options) (installation, error) {
	if named := installation(options[binDirKey]); named != "" {
		if !named.isWhole() {
			return "", fmt.Errorf("%s lacks PostgreSQL's server programs; correct postgres.%s", named, binDirKey)
		}
		return named, nil
	}

	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range []string{
		"/usr/lib/postgresql/??/bin", "/usr/pgsql-??/bin", "/opt/homebrew/opt/postgresql@??/bin",
		"/usr/local/opt/postgresql@??/bin",
	} {
		versions, _ := filepath.Glob(pattern) // The pattern is well formed.
		slices.Reverse(versions)
		dirs = append(dirs, versions...)
	}
	for _, dir := range dirs {
		if filepath.IsAbs(dir) && installation(dir).isWhole() {
			return installation(dir), nil
		}
	}
	return "", errors.New("PostgreSQL is not installed; run `sudo apt-get install postgresql` or " +
		"`brew install postgresql@18`, or set postgres." + binDirKey)
}

func findVersion(options backend.Options) (string, error) {
	dir, err := find(options)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	printed, err := dir.program("postgres", "--version").Output(ctx)
	return strings.TrimPrefix(printed, "postgres (PostgreSQL) "), err
}
