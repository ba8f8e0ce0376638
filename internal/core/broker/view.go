package broker

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/kctl/kctl/internal/core/metadata"
)

// The reasons for which a view does not take an update.
var (
	ErrStaleEpoch = errors.New("the update is from a deposed controller")
	ErrGap        = errors.New("the update does not follow this view's position")
)

// A View is a broker process's own copy of the metadata: a State that also keeps deposed controllers out.
type View struct {
	*metadata.State

	accepting sync.Mutex
	epoch     atomic.Int64
}

// NewView returns an empty view.
func NewView() *View { return &View{State: metadata.NewState(0)} }

// Epoch returns the highest controller epoch seen.
func (v *View) Epoch() int64 { return v.epoch.Load() }

// NoteEpoch notes that a controller has an epoch, and returns the highest seen, which may be that one.
func (v *View) NoteEpoch(epoch int64) (highest int64) {
	for {
		seen := v.epoch.Load()
		if seen >= epoch {
			return seen
		}
		if v.epoch.CompareAndSwap(seen, epoch) {
			return epoch
		}
	}
}

// Accept applies an update, unless its sender is deposed or it is out of sequence.
func (v *View) Accept(u metadata.Update) error {
	v.accepting.Lock()
	defer v.accepting.Unlock()

	highest := v.NoteEpoch(u.Epoch)
	if u.Epoch < highest {
		return ErrStaleEpoch
	}
	if u.Snapshot {
		return v.acceptSnapshot(u)
	}
	return v.acceptChanges(u)
}

func (v *View) acceptSnapshot(u metadata.Update) error {
	// A snapshot that was overtaken on its way must not set the view back.
	if len(u.Chunks) == 0 || u.Chunks[0].At.Compare(v.Position()) < 0 {
		return ErrGap
	}
	return v.Advance(u.Chunks[0].At, u.Bytes())
}

func (v *View) acceptChanges(u metadata.Update) error {
	if u.From != v.Position() {
		return ErrGap
	}
	for _, c := range u.Chunks {
		if err := v.Apply(c.At, c.Bytes); err != nil {
			return err
		}
	}
	return nil
}
