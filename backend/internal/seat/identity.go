package seat

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/atomicfile"
)

const identityFile = "identity.json"

// An Identity says whose data a voter's directory holds. Its format covers all that is in there.
type Identity struct {
	Format  int     `json:"format"`
	Cluster string  `json:"cluster"`
	Node    int32   `json:"node"`
	Voters  []int32 `json:"voters"`
}

// Identity returns that of one voter.
func (s *Settings) Identity(format int, node int32) Identity {
	return Identity{format, s.ClusterID, node, s.Voters()}
}

// Damaged returns the error for a file that cannot be trusted.
func Damaged(path string, cause error) error {
	return fmt.Errorf("%w: %s is damaged: %w", backend.ErrUnusable, path, cause)
}

// Claim checks that a directory is this voter's. If there is none, it has fill put the first files into a new one.
func (id Identity) Claim(dir string, fill func(draft string) error) error {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := id.create(dir, fill); err != nil {
			return fmt.Errorf("creating %s: %w", dir, err)
		}
	}
	path := filepath.Join(dir, identityFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s is missing, so kctl cannot tell whose data lies there", backend.ErrUnusable, path)
	} else if err != nil {
		return err
	}
	var got Identity
	err = json.Unmarshal(text, &got) // fills in the format even if a newer one changed other fields
	var problem string
	switch {
	case got.Format > id.Format:
		problem = fmt.Sprintf("has format %d, newer than this kctl's %d; upgrade kctl", got.Format, id.Format)
	case err != nil:
		return Damaged(path, err)
	case got.Format != id.Format:
		return Damaged(path, errors.New("it names no format"))
	case got.Cluster != id.Cluster:
		problem = fmt.Sprintf("belongs to cluster %q, not %q; use another directory", got.Cluster, id.Cluster)
	case got.Node != id.Node:
		problem = fmt.Sprintf("belongs to node %d, not %d; use another directory", got.Node, id.Node)
	case !slices.Equal(got.Voters, id.Voters):
		problem = fmt.Sprintf("was made for the controllers %v, not %v; a quorum's members cannot change", got.Voters, id.Voters)
	default:
		return nil
	}
	return fmt.Errorf("%w: %s %s", backend.ErrUnusable, dir, problem)
}

// create builds the directory aside and renames it, so that a file missing from it is always damage.
func (id Identity) create(dir string, fill func(draft string) error) error {
	draft, err := os.MkdirTemp(filepath.Dir(dir), filepath.Base(dir)+".new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := fill(draft); err != nil {
		return err
	}
	text, _ := json.Marshal(id) // plain data
	if err := atomicfile.Write(filepath.Join(draft, identityFile), append(text, '\n'), 0o600); err != nil {
		return err
	}
	if err := os.Rename(draft, dir); err != nil {
		return err
	}
	return atomicfile.Sync(filepath.Dir(dir))
}
