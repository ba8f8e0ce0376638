package quorum

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/admission"
	"github.com/kctl/kctl/internal/atomicfile"
)

// directoryFormat is the version of the files in a voter's directory. The log's records have a version of their own.
// Format 1 had no admission file, and did not say how far the log was synced.
const directoryFormat = 2

const identityFile = "identity.json"

// An identity says whose data a voter's directory holds.
type identity struct {
	Format  int     `json:"format"`
	Cluster string  `json:"cluster"`
	Node    int32   `json:"node"`
	Voters  []int32 `json:"voters"`
}

func (s *Settings) voterDir(n backend.Node) string { return filepath.Join(n.Dir, s.Name) }

// prepareVoterDir creates a voter's directory if there is none.
// It refuses a directory that belongs to another voter, and upgrades one of an older format.
func (s *Settings) prepareVoterDir(n backend.Node, p Protocol) error {
	dir := s.voterDir(n)
	id := identity{Format: directoryFormat, Cluster: s.ClusterID, Node: n.ID, Voters: s.Voters()}
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := createVoterDir(dir, id, p); err != nil {
			return fmt.Errorf("creating %s: %w", dir, err)
		}
	}

	stored, err := readIdentity(dir)
	if err != nil {
		return err
	}
	if problem := stored.mismatch(id); problem != "" {
		return fmt.Errorf("%w: %s %s", backend.ErrUnusable, dir, problem)
	}
	if stored.Format < directoryFormat {
		return upgradeVoterDir(dir, id, p)
	}
	return nil
}

// createVoterDir fills a temporary directory and renames it, so that a missing file always means damage.
func createVoterDir(dir string, id identity, p Protocol) error {
	draft, err := os.MkdirTemp(filepath.Dir(dir), filepath.Base(dir)+".new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)

	if err := p.Format(draft, id.Node); err != nil {
		return err
	}
	if err := saveAdmission(draft, admission.Record{Directory: rand.Text()}); err != nil {
		return err
	}
	if err := id.save(draft); err != nil {
		return err
	}

	if err := os.Rename(draft, dir); err != nil {
		return err
	}
	return atomicfile.Sync(filepath.Dir(dir))
}

// upgradeVoterDir saves the identity last, so that an upgrade that a crash interrupts is done again.
func upgradeVoterDir(dir string, id identity, p Protocol) error {
	if err := p.Upgrade(dir); err != nil {
		return err
	}
	if err := saveAdmission(dir, admission.Record{Directory: rand.Text(), Admitted: true}); err != nil {
		return err
	}
	return id.save(dir)
}

func readIdentity(dir string) (identity, error) {
	path := filepath.Join(dir, identityFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		cause := fmt.Errorf("%s is missing, so kctl cannot tell whose data lies there", identityFile)
		return identity{}, Damaged(dir, cause)
	}
	if err != nil {
		return identity{}, err
	}

	var id identity
	err = json.Unmarshal(text, &id)
	switch {
	case id.Format > directoryFormat:
		// A newer format may have changed the types of other fields, which is no damage.
		return id, nil
	case err != nil:
		return identity{}, Damaged(path, err)
	case id.Format < 1:
		return identity{}, Damaged(path, errors.New("it names no format"))
	}
	return id, nil
}

// mismatch says why a directory with this identity cannot serve the voter that wants it, or returns "".
func (id identity) mismatch(want identity) string {
	switch {
	case id.Format > want.Format:
		return fmt.Sprintf("has format %d, newer than this kctl's %d; upgrade kctl", id.Format, want.Format)
	case id.Cluster != want.Cluster:
		return fmt.Sprintf("belongs to cluster %q, not %q; use another directory", id.Cluster, want.Cluster)
	case id.Node != want.Node:
		return fmt.Sprintf("belongs to node %d, not %d; use another directory", id.Node, want.Node)
	case !slices.Equal(id.Voters, want.Voters):
		return fmt.Sprintf("was made for the controllers %v, not %v; a quorum's members cannot change",
			id.Voters, want.Voters)
	}
	return ""
}

func (id identity) save(dir string) error {
	text, _ := json.Marshal(id) // Strings and numbers always encode.
	return atomicfile.Write(filepath.Join(dir, identityFile), append(text, '\n'), 0o600)
}
