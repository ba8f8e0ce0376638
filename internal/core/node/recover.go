package node

import (
	"fmt"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/spec"
)

// AcceptLoss calls the store's [backend.Recoverer] for a controller that is stopped.
func AcceptLoss(cfg *spec.Cluster, id int32) (lost bool, err error) {
	self, _ := cfg.Node(id)
	if !self.Has(spec.RoleController) {
		problem := fmt.Sprintf("has no controller %d; it lists %v", id, cfg.IDs(spec.RoleController))
		return false, &backend.OptionError{Key: "nodes", Problem: problem}
	}

	store, err := cfg.Store()
	if err != nil {
		return false, err
	}
	recoverer, ok := store.(backend.Recoverer)
	if !ok {
		problem := "has no voters; a store apart from the controllers is mended by its own tools"
		return false, &backend.OptionError{Key: "backend", Problem: problem}
	}

	if err := markDir(cfg, id); err != nil {
		return false, err
	}
	return recoverer.AcceptLoss(backend.Node{ID: id, Dir: datadir.Dir(cfg.Dir).Node(id)})
}
