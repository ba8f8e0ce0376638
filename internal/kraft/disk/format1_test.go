package disk

import (
	"os"
	"testing"
)

// format1 returns a closed directory as format 1 left it. closedAt is empty for one that a crash has left.
func format1(t *testing.T, closedAt string) *Disk {
	d := fullySynced(t)
	must(t, d.Close())
	must(t, os.Remove(d.path(markFile)))
	const election = `{"clusterId":"","leaderId":2,"leaderEpoch":3,"votedId":2,"appliedOffset":0,` +
		`"currentVoters":[{"voterId":1},{"voterId":2},{"voterId":3}],"data_version":0}`
	must(t, os.WriteFile(d.path(electionFile), []byte(election), 0o600))
	if closedAt != "" {
		must(t, os.WriteFile(d.path(closedFile), []byte(closedAt), 0o600))
	}
	return d
}

func TestUpgradeKeepsWhatFormat1WouldHaveAndRefusesTheRest(t *testing.T) {
	const refused = -1
	unchanged := cutOff(0)
	torn := cutOff(3)
	for _, c := range []struct {
		name     string
		closedAt string
		change   change
		end      int64
	}{
		{name: "a clean stop", closedAt: "10", change: unchanged, end: 10},
		{name: "a crash", change: unchanged, end: 10},
		{name: "a crash with a torn tail", change: torn, end: 9},
		{name: "a clean stop with a torn tail", closedAt: "10", change: torn, end: refused},
		{name: "a clean stop without its last records", closedAt: "10", change: eraseAll, end: refused},
		{name: "a crash with damage before the last record", change: replace("record 8", "record !"), end: refused},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := format1(t, c.closedAt)
			edit(t, d.segmentPath(8), c.change)
			err := Upgrade(d.dir, voters)
			if c.end == refused {
				if !isDamage(err) {
					t.Fatalf("got %v, want damage", err)
				}
				if _, err := os.Stat(d.path(markFile)); err == nil {
					t.Fatal("the directory was given a sync mark")
				}
				return
			}
			must(t, err)

			// A crash may have the upgrade done again.
			must(t, Upgrade(d.dir, voters))
			d, stored, err := Open(d.dir, voters, smallSegment)
			must(t, err)
			defer d.Close()
			if stored.Log.End().Offset != c.end || stored.Election.Epoch != 3 || stored.Election.VotedFor != 2 {
				t.Fatalf("the log ends at %v, with the election state %+v", stored.Log.End(), stored.Election)
			}
		})
	}
}
