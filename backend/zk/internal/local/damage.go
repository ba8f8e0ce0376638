package local

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
)

// A server whose logs have a hole replays what lies on both sides of it, takes itself for up to date,
// and may serve and lead. So kctl reads each member's files before it starts that member.

func (e *Ensemble) readDatabases() []database {
	databases := make([]database, len(e.members))
	for i, m := range e.members {
		databases[i] = readDatabase(DatabaseDir(m))
	}
	return databases
}

// hasBeenUsed says whether the ensemble has ever logged a transaction.
func (e *Ensemble) hasBeenUsed(databases []database) bool {
	return e.config.Established || slices.ContainsFunc(databases, func(d database) bool { return d.lastZxid > 0 })
}

// checkQuorumOfData is CheckLoss for the members that lack a database, though their directories may have other files.
func (e *Ensemble) checkQuorumOfData(databases []database) error {
	if e.config.Apart {
		return nil // The members' directories are on other hosts.
	}
	var emptied []string
	for _, d := range databases {
		if d.empty {
			emptied = append(emptied, d.dir)
		}
	}
	newest := slices.MaxFunc(databases, func(a, b database) int { return cmp.Compare(a.lastZxid, b.lastZxid) })
	return e.checkLoss(emptied, newest.dir)
}

// CheckLoss refuses an ensemble in which a majority has lost its data. Its members would never elect a leader.
func (e *Ensemble) CheckLoss(emptied []string) error {
	return e.checkLoss(emptied, "another member's directory")
}

func (e *Ensemble) checkLoss(emptied []string, survivor string) error {
	switch {
	case len(emptied) <= len(e.members)/2:
		return nil
	case len(emptied) == len(e.members):
		return fmt.Errorf("%w: every ZooKeeper member has lost its data; "+
			"restore their directories, or start afresh with `kctl cluster down --purge`", backend.ErrUnusable)
	}
	return fmt.Errorf("%w: most ZooKeeper members have lost their data, and the rest are no quorum; "+
		"stop the cluster and replace %s with copies of %s, which keeps what that member had",
		backend.ErrUnusable, strings.Join(emptied, " and "), survivor)
}

// checkMember refuses a stopped member whose files are damaged, or lack transactions that another member has.
func (e *Ensemble) checkMember(member int, databases []database) error {
	own := databases[member]
	damage := own.damage
	if damage == nil {
		damage = own.checkAgainst(databases)
	}
	// The files of a running member change as they are read, and so may only seem damaged.
	if damage == nil || isRunning(e.members[member]) {
		return nil
	}
	return e.damagedError(member, damage)
}

func (e *Ensemble) damagedError(member int, damage error) error {
	dir := DatabaseDir(e.members[member])
	remedy := "move " + dir + " away, and the member copies the others' data when it starts"
	if len(e.members) == 1 {
		remedy = "restore " + dir + " from a backup, or start afresh with `kctl cluster down --purge`"
	}
	return fmt.Errorf("%w: ZooKeeper member %d is damaged: %w; %s", backend.ErrUnusable, member+1, damage, remedy)
}

// A database is what a member would load: its newest sound snapshot, and the transactions after that.
type database struct {
	dir      string
	empty    bool
	lastZxid uint64
	damage   error

	epochChanges []epochChange
	// truncation says why the last log that was read may lack its end. It is damage unless the next zxid follows on.
	truncation error
}

// An epochChange is a step from one zxid to the first of a later epoch.
// Nothing in a member's own files says whether other transactions lay between the two.
type epochChange struct{ from, to uint64 }

// counter returns the low half of a zxid. The high half is the epoch of ZooKeeper's leader.
func counter(zxid uint64) uint32 { return uint32(zxid) }

func readDatabase(dir string) database {
	files, err := listFiles(dir)
	d := database{dir: dir, empty: len(files.snapshots)+len(files.logs) == 0, damage: err}
	if d.empty {
		return d
	}

	newest := slices.IndexFunc(files.snapshots, func(f dataFile) bool { return isSoundSnapshot(f.path) })
	if newest < 0 {
		d.damage = errors.New("it has no whole snapshot")
		return d
	}
	d.lastZxid = files.snapshots[newest].zxid

	needed, _ := files.splitLogs(d.lastZxid)
	for _, log := range slices.Backward(needed) {
		if err := d.replay(log.path); err != nil {
			d.damage = err
			return d
		}
	}
	d.damage = d.truncation
	return d
}

// replay follows the transactions of one log.
func (d *database) replay(path string) error {
	for zxid, err := range readLog(path) {
		if errors.Is(err, errTruncated) {
			d.truncation = err
			return nil
		}
		if err != nil {
			return err
		}
		if err := d.advance(zxid); err != nil {
			return err
		}
	}
	return nil
}

// advance takes the next transaction of the logs, and fails if others are missing before it.
func (d *database) advance(zxid uint64) error {
	switch {
	case zxid <= d.lastZxid:
		return nil
	case zxid == d.lastZxid+1:
		d.truncation = nil // The snapshot has whatever was cut off.
	case d.truncation != nil:
		return d.truncation
	case counter(zxid) == 1:
		d.epochChanges = append(d.epochChanges, epochChange{from: d.lastZxid, to: zxid})
	default:
		return fmt.Errorf("its logs lack the transactions between %#x and %#x", d.lastZxid, zxid)
	}
	d.lastZxid = zxid
	return nil
}

// checkAgainst fails if a peer went on to a later epoch from a transaction that d has stepped over.
func (d *database) checkAgainst(peers []database) error {
	for _, peer := range peers {
		for _, own := range d.epochChanges {
			for _, other := range peer.epochChanges {
				steppedOver := own.from < other.from && other.from < own.to
				isTransaction := counter(other.from) > 0 // A counter of 0 only marks the start of an epoch.
				if steppedOver && isTransaction {
					return fmt.Errorf("its logs lack the transactions from %#x to %#x, which another member has",
						own.from+1, other.from)
				}
			}
		}
	}
	return nil
}
