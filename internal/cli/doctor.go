package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/host/machine"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// A finding is the result of one of the doctor's checks.
type finding struct {
	Check  string `json:"check"`
	Status string `json:"status"`
	Found  string `json:"found"`
	Mend   string `json:"mend,omitempty"`
}

const (
	statusOK      = "ok"
	statusWarning = "warning" // something optional is missing, or results may suffer
	statusFailed  = "failed"  // not even a small cluster can run
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine, and say how to mend what it lacks",
		Long: `Check Java, ZooKeeper, Kafka, the open-file limit, memory, disk and fsync, emulated networks, and any
store of your own that the config names. Missing optional things are warnings. The exit code is 1 only if
the cluster could not run.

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
		info := machine.Probe(cfg.Dir)
		a.progress.step("looking at the programs and the stores")
		findings := slices.Concat(examinePrograms(cmd.Context(), cfg), examineStores(cmd.Context(), cfg))
		if len(cfg.Hosts) > 0 {
			a.progress.step("looking at the hosts")
			findings = append(findings, examineHosts(cmd.Context(), cfg)...)
		} else {
			findings = append(append(findings, examineMachine(info, shortPath(cfg.Dir), "--dir")...), examineEmulation(cfg))
		}
		a.progress.rest()
		if format.json() {
			err = writeJSON(a.stdout, struct {
				Checks  []finding    `json:"checks"`
				Machine machine.Info `json:"machine"`
			}{findings, info})
		} else {
			t := newTable(a.stdout)
			for _, f := range findings {
				if t.row(f.Status, f.Check, f.Found); f.Mend != "" {
					t.row(" ", " ", f.Mend)
				}
			}
			err = t.Flush()
		}
		if slices.ContainsFunc(findings, func(f finding) bool { return f.Status == statusFailed }) {
			return errors.New("a cluster cannot run here until the failed checks are mended")
		}
		return err
	}
	return cmd
}

func examinePrograms(ctx context.Context, cfg *config.Config) []finding {
	var version jvm.Version
	path, err := jvm.Java()
	if err == nil {
		version, err = jvm.JavaVersion(ctx, path)
	}
	findings := []finding{{"java", statusOK, fmt.Sprintf("%s (%s)", version.Full, path), ""}}
	if err != nil {
		findings[0] = finding{"java", statusWarning, "only ZooKeeper and Kafka need it", err.Error()}
	}
	haveJava := err == nil
	for _, p := range javaPrograms(cfg) {
		install, err := p.Find(p.home)
		if err == nil && haveJava {
			_, _, err = p.Java(ctx)
		}
		f := finding{p.label, statusOK, fmt.Sprintf("%s (%s)", install.Version, install.Source), ""}
		if err != nil {
			f = finding{p.label, statusWarning, "only " + p.user + " needs it", err.Error()}
		}
		findings = append(findings, f)
	}
	return findings
}

// examineStores asks each store that the config says is the user's own.
func examineStores(ctx context.Context, cfg *config.Config) (findings []finding) {
	for _, driver := range cfg.Drivers {
		about := driver.Describe()
		if about.Embedded {
			continue
		}
		store, err := cfg.Describe(spec.Target{Driver: driver, Mode: about.Modes[0]}).Store()
		prober, canProbe := store.(backend.Prober)
		if err == nil && canProbe && store.Report().External {
			if err = prober.Probe(ctx); err == nil {
				report := store.Report()
				found := fmt.Sprintf("version %s, %s", cmp.Or(report.Settings["version"], "unknown"), plural(report.Members, "known member"))
				findings = append(findings, finding{"your " + about.Name, statusOK, found, ""})
			}
		}
		if err != nil && (about.Name == cfg.Chosen().Driver.Describe().Name || store != nil) {
			findings = append(findings, finding{"your " + about.Name, statusFailed, "cannot be used", cfg.Blame(err).Error()})
		}
	}
	return findings
}

func examineEmulation(cfg *config.Config) finding {
	switch err := emulated.Check(); {
	case err == nil:
		return finding{"networks", statusOK, "can be emulated", ""}
	case cfg.Networks()[0].Emulated():
		return finding{"networks", statusFailed, "cannot be emulated", err.Error()}
	default:
		return finding{"networks", statusWarning, "only --network needs them", err.Error()}
	}
}

func examineMachine(m machine.Info, dir, setting string) []finding {
	const (
		gib      = 1 << 30
		slowSync = 20 * time.Millisecond
	)
	size := func(n int64) string { return humanize.IBytes(uint64(n)) }
	judge := func(check, found string, failed, warned bool, mend string) finding {
		switch {
		case failed:
			return finding{check, statusFailed, found, mend}
		case warned:
			return finding{check, statusWarning, found, mend}
		}
		return finding{check, statusOK, found, ""}
	}
	fsync := judge("fsync", fmt.Sprintf("%v on %s", m.Fsync.Round(time.Microsecond), m.FileSystem), false, m.Fsync > slowSync,
		"slow syncs cause stray elections; use a local SSD, or raise --failure-timeout")
	switch {
	case m.Fsync == 0:
		fsync = finding{"fsync", statusFailed, "cannot write and sync a file in " + dir, "choose another place with " + setting}
	case m.FileSystem == "tmpfs" || m.FileSystem == "ramfs":
		fsync.Status, fsync.Mend = statusWarning, "syncs to memory cost nothing, which flatters every store; use a real disk"
	}
	return []finding{
		judge("open files", fmt.Sprintf("limit %d", m.OpenFiles), m.OpenFiles < 256, m.OpenFiles < 4096,
			"raise it with `ulimit -n 8192`"),
		judge("memory", fmt.Sprintf("%s available of %s", size(m.AvailableBytes), size(m.MemoryBytes)),
			m.MemoryBytes > 0 && m.AvailableBytes < gib/4, m.AvailableBytes < 2*gib,
			"close other programs or raise the container's limit, or keep to --backends raft and small sizes"),
		judge("disk", fmt.Sprintf("%s free for %s", size(m.DiskFreeBytes), dir), m.DiskFreeBytes < gib/4, m.DiskFreeBytes < 5*gib,
			"free some space, or choose another place with "+setting),
		fsync,
		judge("cpu", fmt.Sprintf("%s, load %.1f", plural(m.Cores, "core"), m.Load), false, m.Load > float64(m.Cores)/2,
			"other work will disturb a bench; stop it first"),
	}
}
