package cli

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// A setting is a flag that overrides a config key. It only holds the text, which the config loader reads.
type setting struct {
	key  string
	kind string // what the help shows in place of the value, such as "N" or "FILE"
	text string
}

// The kinds of setting that also change how the flag is read.
const (
	kindList = "LIST" // the flag may be repeated
	kindBool = "bool" // the flag needs no value
)

func (s *setting) String() string { return s.text }
func (s *setting) Type() string   { return s.kind }

func (s *setting) Set(text string) error {
	if s.kind == kindList && s.text != "" {
		text = s.text + "," + text
	}
	s.text = text
	return nil
}

// KeyOf returns the config key that a flag sets, or "" if it sets none.
func KeyOf(flag *pflag.Flag) string {
	if s, ok := flag.Value.(*setting); ok {
		return s.key
	}
	return ""
}

// bind adds a flag that sets a config key. The help shows the key's default, unless usage words the default itself.
func bind(cmd *cobra.Command, name, key, kind, usage string) {
	flag := cmd.Flags().VarPF(&setting{key: key, kind: kind}, name, "", usage)
	if kind == kindBool {
		flag.NoOptDefVal = "true"
		return
	}
	defaultText := config.DefaultText(key)
	if defaultText != "" && !strings.Contains(usage, "(default") {
		flag.Usage += " (default " + defaultText + ")"
	}
}

// input gathers cmd's config file and settings.
func (a *app) input(cmd *cobra.Command) config.Input {
	in := config.Input{Drivers: a.drivers, Flags: map[string]config.Flag{}}
	in.File, _ = cmd.Flags().GetString("config-file")
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if s, ok := flag.Value.(*setting); ok {
			in.Flags[s.key] = config.Flag{Name: "--" + flag.Name, Value: s.text}
		}
	})

	// The description that a local cluster has saved is no config file, so -c with it means that cluster's directory.
	// `config show` is left to refuse it, since it would otherwise show settings that are not the cluster's.
	takesDir := cmd.Flags().Lookup("dir") != nil
	if takesDir && cmd.Name() != "show" && spec.IsSaved(in.File) {
		if _, hasDir := in.Flags["dir"]; !hasDir {
			in.Flags["dir"] = config.Flag{Name: "-c", Value: filepath.Dir(in.File)}
		}
		in.File = ""
	}
	return in
}

func (a *app) load(cmd *cobra.Command) (*config.Config, error) {
	return config.Load(a.input(cmd))
}
