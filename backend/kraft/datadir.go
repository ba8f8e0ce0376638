package kraft

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/internal/kraft/disk"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/sealed"
)

// What this backend keeps in a voter's directory.
const (
	logDir    = wire.MetadataTopic + "-0"
	logIDFile = "history"
)

// Format implements quorum.Protocol.
func (p *protocol) Format(dir string, _ int32) error {
	if err := disk.Format(filepath.Join(dir, logDir), p.settings.Voters()); err != nil {
		return err
	}
	return sealed.Write(filepath.Join(dir, logIDFile), nil)
}

// Upgrade implements quorum.Protocol.
func (p *protocol) Upgrade(dir string) error {
	if err := disk.Upgrade(filepath.Join(dir, logDir), p.settings.Voters()); err != nil {
		return unusable(err)
	}
	return nil
}

// unusable makes an error of the disk or the log a backend.ErrUnusable.
func unusable(err error) error {
	if damage, ok := errors.AsType[*disk.DamageError](err); ok {
		return quorum.Damaged(damage.Path, damage.Cause)
	}
	if errors.Is(err, backend.ErrUnusable) {
		return err
	}
	return fmt.Errorf("%w: %w", backend.ErrUnusable, err)
}
