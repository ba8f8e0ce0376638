package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestANewCommandRefusesAStrayVariableWithoutAskingTo(t *testing.T) {
	t.Setenv("KCTL_DIRR", "x")
	root := newRoot()
	cluster, _, err := root.Find([]string{"cluster"})
	if err != nil {
		t.Fatal(err)
	}
	mustNotRun := func(*cobra.Command, []string) { t.Error("the command ran") }
	cluster.AddCommand(&cobra.Command{Use: "shred", PreRun: mustNotRun, Run: mustNotRun})

	root.SetArgs([]string{"cluster", "shred"})
	err = root.Execute()
	if err == nil || !strings.Contains(err.Error(), `KCTL_DIRR is no setting; did you mean "KCTL_DIR"?`) {
		t.Errorf("got %v", err)
	}
}

// Cobra runs only the nearest of these hooks, so another would turn the root's check off.
func TestOnlyTheRootHasAPersistentHook(t *testing.T) {
	belowRoot := visible(newRoot())[1:]
	for _, cmd := range belowRoot {
		if cmd.PersistentPreRun != nil || cmd.PersistentPreRunE != nil {
			t.Errorf("%s would not check its variables", cmd.CommandPath())
		}
	}
}
