package datadir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestClaimRefusesWhatIsNotOursAndLeavesItAlone(t *testing.T) {
	ours := Marker{Backend: "raft", ClusterID: "a"}
	cases := []struct{ file, content, want string }{
		{markerName, `{"format":1,"backend":"zk","cluster_id":"a"}`, "belongs to backend zk"},
		{markerName, `{"format":1,"backend":"raft","cluster_id":"b"}`, `belongs to cluster "b"`},
		{markerName, `{"format":2,"backend":{"name":"raft"}}`, "use a newer kctl"},
		{markerName, `{"form`, "is damaged"},
		{"thesis.tex", "years of work", "not a kctl cluster's"},
	}
	for _, c := range cases {
		dir := t.TempDir()
		path := filepath.Join(dir, c.file)
		if err := os.WriteFile(path, []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}

		err := ours.WriteOrCheck(dir)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.content, err, c.want)
		}
		after, _ := os.ReadFile(path)
		entries, _ := os.ReadDir(dir)
		if string(after) != c.content || len(entries) != 1 {
			t.Errorf("%s: the directory was changed", c.content)
		}
	}
}

func TestPurgeKeepsFilesThatAreNotOurs(t *testing.T) {
	dir := Dir(t.TempDir())
	marker := Marker{Backend: "raft"}
	if err := marker.WriteOrCheck(string(dir)); err != nil {
		t.Fatal(err)
	}
	if err := dir.Prepare(); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(dir.join("notes.txt"), nil, 0o600); err != nil {
		t.Fatal(err)
	}

	if err := dir.Purge(); err != nil {
		t.Fatal(err)
	}
	entries, _ := os.ReadDir(string(dir))
	if len(entries) != 1 || entries[0].Name() != "notes.txt" {
		t.Errorf("left %v", entries)
	}
}
