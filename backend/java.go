package backend

import (
	"context"

	"github.com/kctl/kctl/internal/host/jvm"
)

// A JavaProgram is a store's server that runs on Java.
// `kctl setup` fetches it, `kctl doctor` looks for it, and kctl copies its jars to the user's other machines.
type JavaProgram struct {
	Name    string // as in `kctl setup NAME`
	Version string // the one that is fetched
	MinJava int
	// HomeOption, a [Path], and HomeVariable may each name an installation. kctl sets the variable on other machines.
	HomeOption   string
	HomeVariable string
	// MainJar is a regular expression for the name of the program's own jar, which captures its version.
	MainJar string
	// Artifacts are what Maven fetches, each as "group:id:version", without the Excluded, each as "group:id".
	Artifacts []string
	Excluded  []string
	// Debian has the jars of Debian's package, the program's own first. Homebrew has the homes of that package.
	Debian   []string
	Homebrew []string
}

// Find returns this machine's java command, and the program's classpath. Its error says how to install them.
func (p JavaProgram) Find(ctx context.Context, o Options) (java, classpath string, err error) {
	install, err := jvm.Program(p).Find(o[p.HomeOption])
	if err != nil {
		return "", "", err
	}
	java, _, err = jvm.Program(p).Java(ctx)
	return java, install.Classpath, err
}
