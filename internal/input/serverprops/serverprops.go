// Package serverprops reads a user's server.properties, and keeps only what bears on a recovery.
//
// It goes by a list of known keys, so that no listener, path, address or secret can reach a test cluster or a report.
package serverprops

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/magiconair/properties"

	"github.com/kctl/kctl/internal/input/textio"
)

// maxBytes is far more than any real file has.
const maxBytes = 1 << 20

// A Side is a way to run Kafka.
type Side string

// The two sides of a migration.
const (
	ZooKeeper Side = "ZooKeeper"
	KRaft     Side = "KRaft"
)

// A File is what was found in a server.properties.
type File struct {
	// Name has no directory.
	Name  string
	Taken map[string]string
	// Ignored has the other keys, in order, and none of their values.
	Ignored []string
}

// keyForm matches Kafka's keys. What else stands at the start of a line may be a piece of a secret, and is never shown.
var keyForm = regexp.MustCompile(`^(listeners|port|[a-z]{1,20}(\.[a-z0-9_-]{1,40}){1,12})$`)

// Read takes the settings of both sides. As in Kafka, the last value of a key counts.
func Read(path string) (*File, error) {
	given, err := load(path)
	if err != nil {
		return nil, err
	}

	file := &File{Name: filepath.Base(path), Taken: map[string]string{}}
	for _, typed := range given.Keys() {
		key := strings.ToLower(typed)
		value, _ := given.Get(typed)
		if err := file.add(key, value); err != nil {
			return nil, fmt.Errorf("%s: %s %w", path, key, err)
		}
	}
	if len(file.Taken)+len(file.Ignored) == 0 {
		return nil, fmt.Errorf("%s has none of Kafka's settings, which are lines such as num.io.threads=8", path)
	}
	if err := checkHeartbeat(file.Taken); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	slices.Sort(file.Ignored)
	file.Ignored = slices.Compact(file.Ignored)
	return file, nil
}

func load(path string) (*properties.Properties, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(textio.NewReader(f), maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB", path)
	}

	// Java reads such a file as Latin-1, and expands nothing.
	loader := properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}
	given, err := loader.LoadBytes(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return given, nil
}

func (f *File) add(key, value string) error {
	setting, known := settings[key]
	if !known {
		if keyForm.MatchString(key) {
			f.Ignored = append(f.Ignored, key)
		}
		return nil
	}

	normal, err := setting.kind.normal(value)
	if err != nil {
		return err
	}
	if earlier, repeated := f.Taken[key]; repeated && earlier != normal {
		return fmt.Errorf("is given as both %s and %s, in different letter case", earlier, normal)
	}
	f.Taken[key] = normal
	return nil
}

// For returns the file with the settings of the other side among those that are ignored.
func (f *File) For(side Side) File {
	narrowed := File{Name: f.Name, Taken: map[string]string{}, Ignored: slices.Clone(f.Ignored)}
	for key, value := range f.Taken {
		if only := settings[key].only; only == "" || only == side {
			narrowed.Taken[key] = value
		} else {
			narrowed.Ignored = append(narrowed.Ignored, key)
		}
	}
	slices.Sort(narrowed.Ignored)
	return narrowed
}
