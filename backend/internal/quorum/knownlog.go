package quorum

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/sealed"
)

// knownLogPath is the file in which a broker keeps the log id of the first controller that it has seen.
// With it the broker notices that all voters have lost their data and begun a new log, even if it was stopped then.
func knownLogPath(n backend.Node) string { return filepath.Join(n.Dir, "history") }

// readKnownLog returns the zero id if the broker has never seen a controller.
func readKnownLog(path string) (logID, error) {
	value, err := sealed.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return logID{}, nil
	}
	id, ok := parseLogID(value)
	if err != nil || !ok {
		const remedy = "remove it, and the node accepts the voters that it finds"
		return logID{}, fmt.Errorf("%w: cannot read %s; %s", backend.ErrUnusable, path, remedy)
	}
	return id, nil
}

// rememberLog takes the log id of the first controller that the node sees. The caller holds o.mu.
func (o *observer) rememberLog(id logID) {
	o.knownLog = id
	if o.knownLogPath == "" {
		return
	}
	if err := sealed.Write(o.knownLogPath, id[:]); err != nil {
		o.stop(fmt.Errorf("%w: %w", backend.ErrUnusable, err))
	}
}
