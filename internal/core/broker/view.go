package broker

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/kctl/kctl/internal/core/metadata"
)

// Why a view does not take an update.
var (
	ErrStaleEpoch = errors.New("the update is from a deposed controller")
	ErrGap        = errors.New("the update does not follow this view's position")
)

// A View is a broker process's own copy of the metadata.
type View struct {
	*metadata.State

	accepting sync.Mutex
	epoch     atomic.Int64
}

// NewView returns an empty view.
func NewView() *View { return &View{State: metadata.NewState(0)} }

// Epoch returns the highest controller epoch seen.
func (v *View) Epoch() int64 { return v.epoch.Load() }

// See notes a controller's epoch, and returns false if a higher one has been seen.
func (v *View) See(epoch int64) bool {
	for {
		if seen := v.epoch.Load(); epoch < seen {
			return false
		} else if v.epoch.CompareAndSwap(seen, epoch) {
			return true
		}
	}
}

// Accept applies an update, unless its sender is deposed or it is out of sequence.
func (v *View) Accept(u metadata.Update) error {
	v.accepting.Lock()
	defer v.accepting.Unlock()
	if !v.See(u.Epoch) {
		return ErrStaleEpoch
	}
	at := v.Position()
	if u.Snapshot {
		// A snapshot that was overtaken on its way must not set the view back.
		if len(u.Chunks) == 0 || u.Chunks[0].At.Compare(at) < 0 {
			return ErrGap
		}
		return v.Advance(u.Chunks[0].At, u.Bytes())
	}
	if u.From != at {
		return ErrGap
	}
	for _, c := range u.Chunks {
		if err := v.Apply(c.At, c.Bytes); err != nil {
			return err
		}
	}
	return nil
}
