package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/host/hosting"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/host/machine"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// doctorDocument is what `kctl doctor --format json` prints.
type doctorDocument struct {
	Checks  []hosting.Finding `json:"checks"`
	Machine machine.Info      `json:"machine"`
}

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine, and say how to mend what it lacks",
		Long: `Check Java, Kafka, the programs of each store, the open-file limit, memory, disk and fsync, emulated
networks, and any store of your own that the config names. Missing optional things are warnings. The exit
code is 1 only if the cluster could not run.

With --hosts it looks at those instead, and also at the logins, the ports between them and their clocks.`,
		Example: "  kctl doctor\n  kctl doctor --dir /mnt/ssd/kctl\n  kctl doctor --hosts a,b,c",
		Args:    arguments(0, 0),
	}
	fileFlag(cmd, configFileUsage)
	dirFlag(cmd)
	hostFlags(cmd)
	format := dataFormatFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := a.load(cmd)
		if err != nil {
			return err
		}
		found := a.examine(cmd.Context(), cfg)
		if format.json() {
			err = writeJSON(a.stdout, found)
		} else {
			err = writeFindings(a.stdout, found.Checks)
		}
		hasFailed := func(f hosting.Finding) bool { return f.Status == hosting.StatusFailed }
		if slices.ContainsFunc(found.Checks, hasFailed) {
			return errors.New("a cluster cannot run here until the failed checks are mended")
		}
		return err
	}
	return cmd
}

func (a *app) examine(ctx context.Context, cfg *config.Config) doctorDocument {
	here := machine.Probe(cfg.Dir)
	a.progress.step("looking at the programs and the stores")
	defer a.progress.stop()

	programs := examinePrograms(ctx, cfg)
	stores := examineStores(ctx, cfg)
	exam := hosting.Exam{Here: here, Dir: shortPath(cfg.Dir), Progress: a.progress.step}
	machines := harness.ChooseHosting(cfg).Examine(ctx, exam)
	return doctorDocument{Checks: slices.Concat(programs, stores, machines, examineRoles(cfg)), Machine: here}
}

func writeFindings(w io.Writer, findings []hosting.Finding) error {
	t := newTable(w)
	for _, f := range findings {
		t.row(string(f.Status), f.Check, f.Found)
		if f.Mend != "" {
			t.row(" ", " ", f.Mend)
		}
	}
	return t.Flush()
}

func examinePrograms(ctx context.Context, cfg *config.Config) []hosting.Finding {
	java := examineJava(ctx)
	findings := []hosting.Finding{java}
	for _, p := range targets.JavaPrograms(cfg) {
		install, err := p.Program.Find(p.Home)
		// A missing Java has a finding of its own, but one that is too old for this program has not.
		if err == nil && java.Status == hosting.StatusOK {
			_, _, err = p.Program.Java(ctx)
		}
		if err != nil {
			findings = append(findings, hosting.Warning(p.Label, "only "+p.NeededBy+" needs it", err.Error()))
			continue
		}
		findings = append(findings, hosting.OK(p.Label, fmt.Sprintf("%s (%s)", install.Version, install.Source)))
	}
	return findings
}

func examineJava(ctx context.Context) hosting.Finding {
	const optional = "only ZooKeeper and Kafka need it"
	path, err := jvm.Java()
	if err != nil {
		return hosting.Warning("java", optional, err.Error())
	}
	version, err := jvm.JavaVersion(ctx, path)
	if err != nil {
		return hosting.Warning("java", optional, err.Error())
	}
	return hosting.OK("java", fmt.Sprintf("%s (%s)", version.Full, path))
}

// examineStores looks for the programs of each store, or asks it if it is the user's own.
func examineStores(ctx context.Context, cfg *config.Config) []hosting.Finding {
	var findings []hosting.Finding
	for _, driver := range cfg.Drivers {
		if finding, ok := examineStore(ctx, cfg, driver); ok {
			findings = append(findings, finding)
		}
	}
	return findings
}

// examineStore has nothing to say of a store that is built in, nor of a backend that is neither set up nor chosen.
func examineStore(ctx context.Context, cfg *config.Config, driver backend.Driver) (hosting.Finding, bool) {
	about := driver.Describe()
	if about.Embedded {
		return hosting.Finding{}, false
	}
	check := "your " + about.Name
	store, err := cfg.Describe(spec.Target{Driver: driver, Mode: about.Modes[0]}).Store()
	if err != nil {
		isChosen := about.Name == cfg.Chosen().Driver.Describe().Name
		return hosting.Failure(check, "cannot be used", cfg.Blame(err).Error()), isChosen
	}
	if !store.Report().External {
		return examineLocalStore(about, store)
	}
	prober, canProbe := store.(backend.Prober)
	if !canProbe {
		return hosting.Finding{}, false
	}

	if err := prober.Probe(ctx); err != nil {
		return hosting.Failure(check, "cannot be used", cfg.Blame(err).Error()), true
	}
	report := store.Report()
	version := cmp.Or(report.Settings["version"], "unknown")
	found := fmt.Sprintf("version %s, %s", version, plural(report.Members, "known member"))
	for _, caveat := range report.Caveats {
		if caveat.Scenario == "" {
			return hosting.Warning(check, found, caveat.Text), true
		}
	}
	return hosting.OK(check, found), true
}

// examineLocalStore leaves a Java program to examinePrograms.
func examineLocalStore(about backend.Description, store backend.Store) (hosting.Finding, bool) {
	if about.Java != nil {
		return hosting.Finding{}, false
	}
	if err := store.Check(); err != nil {
		return hosting.Warning(about.Name, "only the "+about.Name+" backend needs it", err.Error()), true
	}
	version := store.Report().Settings["version"]
	return hosting.OK(about.Name, version), about.Launcher && version != ""
}

// examineRoles names each role that too few of the user's machines take.
func examineRoles(cfg *config.Config) []hosting.Finding {
	var findings []hosting.Finding
	for _, role := range []spec.Role{spec.RoleController, spec.RoleStore, spec.RoleBroker} {
		err := cfg.CheckRoom(role, cfg.Quorum)
		if err == nil {
			continue
		}
		finding := hosting.Failure("roles", "too few hosts for the role "+string(role), err.Error())
		if role == spec.RoleStore {
			// Backends such as raft need no store.
			finding.Status = hosting.StatusWarning
		}
		findings = append(findings, finding)
	}
	return findings
}
