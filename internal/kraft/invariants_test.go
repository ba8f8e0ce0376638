package kraft

import (
	"fmt"
	"hash/crc64"
)

// This file has the invariants of Jack Vanlightly's TLA+ specification of KRaft, in its own words.

// A violation is the panic for a broken invariant. Its text starts with the invariant.
type violation string

func violated(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

// checkInvariants runs after each step of a machine.
func (c *cluster) checkInvariants(m *machine) {
	status := m.node.Status()
	if status.Role == Leader {
		if other, known := c.leaders[status.Epoch]; known && other != m.id {
			violated("one leader an epoch: %d and %d lead epoch %d", other, m.id, status.Epoch)
		}
		c.leaders[status.Epoch] = m.id
	}

	if status.HighWatermark < m.highestWatermark {
		violated("the high watermark never falls: that of %d goes from %d to %d",
			m.id, m.highestWatermark, status.HighWatermark)
	}
	m.highestWatermark = status.HighWatermark

	c.checkCommitted(m.id, m.records[:status.HighWatermark])
	for _, candidate := range c.machines {
		if !c.hasAllCommitted(candidate) && c.couldBeElected(candidate) {
			violated("no committed record is lost: %d lacks offset %d, and could be elected",
				candidate.id, len(c.committed)-1)
		}
	}
}

// checkCommitted compares the records that one replica holds to be committed with those that any replica has,
// and adds the new ones.
func (c *cluster) checkCommitted(id int32, committed []record) {
	shared := min(len(committed), len(c.committed))
	if shared > 0 && committed[shared-1].digest != c.committed[shared-1].digest {
		violated("no committed record is lost: %d has another at offset %d", id, shared-1)
	}
	c.committed = append(c.committed, committed[shared:]...)
}

func (c *cluster) hasAllCommitted(m *machine) bool {
	n := len(c.committed)
	if n == 0 {
		return true
	}
	return len(m.records) >= n && m.records[n-1].digest == c.committed[n-1].digest
}

// couldBeElected says whether a candidate could win if every other voter lost its unsynced records in a power cut.
func (c *cluster) couldBeElected(candidate *machine) bool {
	if !candidate.admission.Admitted {
		return false
	}
	candidateEnd := candidate.end(len(candidate.records))
	votes := 0
	for _, voter := range c.machines {
		wouldVote := voter.admission.Admitted && candidateEnd.Compare(voter.end(voter.synced)) >= 0
		if voter == candidate || wouldVote {
			votes++
		}
	}
	return votes > len(c.machines)/2
}

var crcTable = crc64.MakeTable(crc64.ECMA)

// appendRecord checks that logs match: two that share a point share everything before it.
func (c *cluster) appendRecord(records []record, b Batch) []record {
	var digest uint64
	if len(records) > 0 {
		digest = records[len(records)-1].digest
	}
	digest = crc64.Update(digest, crcTable, b.Data)

	earlier, known := c.digests[b.End()]
	if (known && earlier != digest) || b.Offset != int64(len(records)) {
		violated("logs match: two differ before %v", b.End())
	}
	c.digests[b.End()] = digest
	return append(records, record{epoch: b.Epoch, value: b.Data, digest: digest})
}

// checkReportsOnlySynced is left out with a planted bug, which must be caught by the harm that it does.
func (c *cluster) checkReportsOnlySynced(m *machine, req Request) {
	reportsLogEnd := req.Kind == Fetch || req.Kind == Vote
	if c.bug == noBug && reportsLogEnd && req.Last.Offset > int64(m.synced) {
		violated("no unsynced offset is reported: %d sends %+v", m.id, req)
	}
}
