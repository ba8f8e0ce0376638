package targets

import (
	"context"
	"io"
	"slices"

	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/config"
)

// A JavaProgram is one version of a program that kctl may need.
type JavaProgram struct {
	Program jvm.Program
	// Home is the installation that the config names, if any.
	Home string
	// Label is its name in `kctl doctor`, and NeededBy a part of kctl, such as "the zk backend".
	Label    string
	NeededBy string
}

// JavaPrograms lists what the backends run, and each release of Kafka.
func JavaPrograms(cfg *config.Config) []JavaProgram {
	var programs []JavaProgram
	for _, driver := range cfg.Drivers {
		if about := driver.Describe(); about.Java != nil {
			programs = append(programs, JavaProgram{
				Program:  jvm.Program(*about.Java),
				Home:     cfg.Sections[about.Name][about.Java.HomeOption],
				Label:    about.Java.Name,
				NeededBy: "the " + about.Name + " backend",
			})
		}
	}
	for _, reference := range References() {
		program, home := reference.Program(cfg)
		isSame := func(p JavaProgram) bool {
			return p.Program.Name == program.Name && p.Program.Version == program.Version
		}
		if !slices.ContainsFunc(programs, isSame) {
			programs = append(programs, JavaProgram{
				Program:  program,
				Home:     home,
				Label:    reference.String(),
				NeededBy: "`kctl bench --backends " + reference.String() + "`",
			})
		}
	}
	return programs
}

// CheckJava says why this machine's Java cannot run all those programs.
func CheckJava(ctx context.Context, cfg *config.Config) error {
	for _, p := range JavaPrograms(cfg) {
		if _, _, err := p.Program.Java(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Fetch puts those of the programs that are not installed into kctl's cache.
func Fetch(ctx context.Context, cfg *config.Config, say func(doing string)) error {
	if err := CheckJava(ctx, cfg); err != nil {
		return err
	}
	for _, p := range JavaPrograms(cfg) {
		// A home that the user has named wrongly is for the target to report.
		if _, err := p.Program.Find(p.Home); err == nil || p.Home != "" {
			continue
		}
		say("fetching " + p.Program.Name + " " + p.Program.Version + " with Maven")
		if _, err := p.Program.Fetch(ctx, io.Discard); err != nil {
			return err
		}
	}
	return nil
}
