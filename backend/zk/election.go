package zk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/zk/internal/client"
)

// Campaign waits until this node is the controller. If its session expires meanwhile, it starts again with another.
//
// Each candidacy has a session of its own. However the candidacy is given up, closing that session
// removes a controller znode that it may have won without hearing so.
func (c *coordinator) Campaign(ctx context.Context) (backend.Term, error) {
	if c.replica == nil {
		return nil, errors.New("a node that was opened without a State cannot campaign")
	}
	ctx, cancel := c.replica.WhileUsable(ctx)
	defer cancel()

	for {
		session := c.client.OpenSession()
		won, err := c.runCandidacy(ctx, session)
		if unusable := c.replica.Err(); unusable != nil {
			err = unusable
		}
		if err == nil {
			return c.beginTerm(won), nil
		}

		session.End(err)
		if !errors.Is(err, client.ErrExpired) {
			return nil, err
		}
	}
}

// A win is the result of an election, for the candidate that won it.
type win struct {
	value controllerValue
	conn  *client.Connection // of the session that owns the controller znode
}

// runCandidacy waits until the controller znode belongs to session.
func (c *coordinator) runCandidacy(ctx context.Context, session *client.Session) (win, error) {
	for {
		controller, err := client.Read(ctx, session, c.layout.controller, client.WatchData)
		if err != nil {
			return win{}, err
		}

		switch {
		case !controller.Found:
			won, err := c.tryToWin(ctx, session)
			if client.IsAny(err, modes.ErrTransient, zk.ErrNodeExists, zk.ErrBadVersion) {
				continue // The reply was lost, or another candidate was quicker. The znode says which.
			}
			return won, err
		case controller.OwnedByReader():
			// An earlier try landed, and its reply was lost.
			value, err := c.parseController(controller)
			return win{value: value, conn: controller.Conn}, err
		case controller.Stat.EphemeralOwner == 0:
			return win{}, fmt.Errorf("%w: %s is not ephemeral; delete it", backend.ErrUnusable, c.layout.controller)
		default:
			controller.AwaitChange(ctx)
		}
	}
}

// tryToWin takes the controller znode and the next epoch in one multi, so neither comes without the other.
func (c *coordinator) tryToWin(ctx context.Context, session *client.Session) (win, error) {
	last, err := client.Read(ctx, session, c.layout.epoch, client.GetData)
	if err != nil {
		return win{}, err
	}
	lastEpoch, err := strconv.ParseInt(string(last.Data), 10, 64)
	if err != nil || lastEpoch < 0 {
		return win{}, fmt.Errorf("%w: %s is missing or holds no epoch", backend.ErrUnusable, c.layout.epoch)
	}

	value := controllerValue{ID: c.id, Addr: c.addr, Epoch: lastEpoch + 1, EpochVersion: last.Stat.Version + 1}
	encoded, _ := json.Marshal(value) // Numbers and strings always encode.
	election := client.Multi{
		c.layout.createEphemeral(c.layout.controller, encoded),
		&zk.SetDataRequest{
			Path:    c.layout.epoch,
			Data:    strconv.AppendInt(nil, value.Epoch, 10),
			Version: last.Stat.Version,
		},
	}
	_, err = election.Send(ctx, last.Conn)
	return win{value: value, conn: last.Conn}, err
}

// Observe yields each controller of a higher epoch than the last.
func (c *coordinator) Observe(ctx context.Context) iter.Seq2[backend.Controller, error] {
	return func(yield func(backend.Controller, error) bool) {
		err := c.observe(ctx, yield)
		if err != nil && ctx.Err() == nil {
			yield(backend.Controller{}, err)
		}
	}
}

func (c *coordinator) observe(ctx context.Context, yield func(backend.Controller, error) bool) error {
	var newest int64
	for {
		controller, err := client.Read(ctx, c.client.Control, c.layout.controller, client.WatchDataOrAbsence)
		if err != nil || ctx.Err() != nil {
			return err
		}

		if controller.Found {
			current, err := c.parseController(controller)
			if err != nil {
				return err
			}
			if current.Epoch > newest {
				newest = current.Epoch
				if !yield(backend.Controller{ID: current.ID, Epoch: current.Epoch, Addr: current.Addr}, nil) {
					return nil
				}
			}
		}
		controller.AwaitChange(ctx)
	}
}

// A controllerValue is what the controller znode holds.
type controllerValue struct {
	ID    int32  `json:"id"`
	Addr  string `json:"addr"`
	Epoch int64  `json:"epoch"`
	// EpochVersion is the version of the epoch znode for as long as Epoch is the newest.
	EpochVersion int32 `json:"epoch_version"`
}

func (c *coordinator) parseController(n client.Znode) (controllerValue, error) {
	var value controllerValue
	err := json.Unmarshal(n.Data, &value)
	if err != nil || value.Epoch < 1 {
		return controllerValue{}, fmt.Errorf("%w: %s does not name a controller; delete it",
			backend.ErrUnusable, c.layout.controller)
	}
	return value, nil
}
