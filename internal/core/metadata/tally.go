package metadata

// A Tally counts the partitions that clients can see, by condition.
type Tally struct {
	Partitions      int
	Offline         int // have no leader
	UnderReplicated int
	Imbalanced      int // are not led by their preferred replica
	Reassigning     int
}

// A partition is counted out before it changes and counted in afterwards, so that no count ever needs a scan.
const (
	countIn  = 1
	countOut = -1
)

// count counts one partition in or out.
func (t *Tally) count(s *slot, sign int) {
	t.Partitions += sign
	if s.leader == NoLeader {
		t.Offline += sign
	}
	if s.leader != 0 {
		t.Imbalanced += sign
	}
	if s.isr != FirstN(int(s.size)) {
		t.UnderReplicated += sign
	}
	if s.moving {
		t.Reassigning += sign
	}
}

// add counts the partitions of another tally in or out.
func (t *Tally) add(other Tally, sign int) {
	t.Partitions += sign * other.Partitions
	t.Offline += sign * other.Offline
	t.UnderReplicated += sign * other.UnderReplicated
	t.Imbalanced += sign * other.Imbalanced
	t.Reassigning += sign * other.Reassigning
}
