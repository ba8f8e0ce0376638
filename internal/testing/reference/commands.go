// Package reference writes the sections of docs/commands.md and docs/config.md from the code.
package reference

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kctl/kctl/internal/cli"
	"github.com/kctl/kctl/internal/testing/generated"
)

// Commands returns the sections of docs/commands.md: one for each command directly below the root.
func Commands(root *cobra.Command) generated.Sections {
	sections := generated.Sections{Text: map[string]string{}}
	for _, cmd := range visibleChildren(root) {
		var w sectionWriter
		switch {
		case cmd.Name() == "help" || cmd.Name() == "completion":
			w.writeBuiltIn(cmd)
		case cmd.HasSubCommands():
			w.writeGroup(cmd)
		default:
			w.writeCommand(cmd, nil)
		}
		sections.Text[cmd.Name()] = w.text.String()
	}
	return sections
}

func visibleChildren(parent *cobra.Command) []*cobra.Command {
	var visible []*cobra.Command
	for _, cmd := range parent.Commands() {
		if !cmd.Hidden {
			visible = append(visible, cmd)
		}
	}
	return visible
}

// A sectionWriter writes one section, and remembers what it has said so that it says nothing twice.
type sectionWriter struct {
	text           strings.Builder
	helpLines      []string
	describedFlags []string
	withinGroup    bool
}

// writeBuiltIn keeps one of cobra's own commands to a line, since its help has pages of advice for each shell.
func (w *sectionWriter) writeBuiltIn(cmd *cobra.Command) {
	var names []string
	for _, child := range visibleChildren(cmd) {
		names = append(names, child.Name())
	}
	w.writeHeading(strings.TrimSpace(useOf(cmd) + " " + strings.Join(names, "|")))
	w.writeHelp(cmd.Short + ".")
}

// writeGroup writes the commands of a group, after the flags that all of them take.
func (w *sectionWriter) writeGroup(group *cobra.Command) {
	children := visibleChildren(group)
	if len(children) == 1 {
		w.writeCommand(children[0], nil)
		return
	}

	w.writeHeading(useOf(group))
	w.writeHelp(group.Long)
	common := commonMentions(children)
	if len(common) > 0 {
		fmt.Fprintf(&w.text, "Each takes %s.\n\n", strings.Join(common, ", "))
	}
	w.withinGroup = true
	for _, cmd := range children {
		w.writeCommand(cmd, common)
	}
}

// commonMentions returns the mention of each flag that all the commands have, with the same default.
func commonMentions(commands []*cobra.Command) []string {
	takers := map[string]int{}
	var common []string
	for _, cmd := range commands {
		for _, flag := range flagsOf(cmd) {
			text := mention(flag)
			takers[text]++
			if takers[text] == len(commands) && isDescribedElsewhere(flag) {
				common = append(common, text)
			}
		}
	}
	return common
}

// writeCommand writes a command's use, help and flags, except for the flags that its group has mentioned.
func (w *sectionWriter) writeCommand(cmd *cobra.Command, mentionedByGroup []string) {
	w.writeHeading(useOf(cmd))
	if cmd.Long != "" {
		w.writeHelp(cmd.Long)
	} else {
		w.writeHelp(cmd.Short + ".")
	}

	var descriptions, mentions []string
	for _, flag := range flagsOf(cmd) {
		if slices.Contains(mentionedByGroup, mention(flag)) {
			continue
		}
		description := describe(flag)
		if isDescribedElsewhere(flag) || slices.Contains(w.describedFlags, description) {
			mentions = append(mentions, mention(flag))
		} else {
			descriptions = append(descriptions, description)
		}
	}
	w.describedFlags = append(w.describedFlags, descriptions...)

	if len(mentions) > 0 {
		descriptions = append(descriptions, strings.Join(mentions, ", "))
	}
	if len(descriptions) > 0 {
		fmt.Fprintf(&w.text, "- %s\n\n", strings.Join(descriptions, "\n- "))
	}
}

func useOf(cmd *cobra.Command) string {
	return cmd.Parent().CommandPath() + " " + cmd.Use
}

func (w *sectionWriter) writeHeading(use string) {
	level := "###"
	if w.withinGroup {
		level = "####"
	}
	fmt.Fprintf(&w.text, "%s %s\n\n", level, code(use))
}

// writeHelp writes a command's help, less the lines that an earlier command of the section has too.
// It leaves out a paragraph with indented columns, as the built-in scenarios have, since those have their own page.
func (w *sectionWriter) writeHelp(help string) {
	for paragraph := range strings.SplitSeq(help, "\n\n") {
		if strings.Contains(paragraph, "\n  ") {
			continue
		}
		var fresh []string
		for line := range strings.SplitSeq(paragraph, "\n") {
			if line != "" && !slices.Contains(w.helpLines, line) {
				fresh = append(fresh, line)
			}
		}
		w.helpLines = append(w.helpLines, fresh...)
		if len(fresh) > 0 {
			fmt.Fprintf(&w.text, "%s\n\n", escapeMarkdown(strings.Join(fresh, "\n")))
		}
	}
}

func escapeMarkdown(text string) string {
	return strings.NewReplacer("*", `\*`, "<", `\<`).Replace(text)
}

func flagsOf(cmd *cobra.Command) []*pflag.Flag {
	var flags []*pflag.Flag
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			flags = append(flags, flag)
		}
	})
	return flags
}

// isDescribedElsewhere says whether a flag is described with the config key that it sets, or at the top of the page.
func isDescribedElsewhere(flag *pflag.Flag) bool {
	atTheTop := []string{"config-file", "format", "timeout"}
	return cli.KeyOf(flag) != "" || slices.Contains(atTheTop, flag.Name)
}

// mention returns a flag's name and default, as in "`--trials` (6)".
func mention(flag *pflag.Flag) string {
	if flag.Name == "format" {
		choices := strings.ReplaceAll(flag.Usage, ", ", "|")
		return code("--format " + choices)
	}
	name := code("--" + flag.Name)
	if flag.Shorthand != "" {
		name = code("-" + flag.Shorthand)
	}
	_, byDefault := splitUsage(flag)
	if byDefault == "" || byDefault == "none" {
		return name
	}
	return fmt.Sprintf("%s (%s)", name, byDefault)
}

// describe returns a flag with its meaning and default, as in "`--seeds N`: run N consecutive seeds (1)".
func describe(flag *pflag.Flag) string {
	placeholder, _ := pflag.UnquoteUsage(flag)
	name := code(strings.TrimSpace("--" + flag.Name + " " + placeholder))
	if flag.Shorthand != "" {
		name = code("-"+flag.Shorthand) + ", " + name
	}
	meaning, byDefault := splitUsage(flag)
	if byDefault == "" {
		return fmt.Sprintf("%s: %s", name, meaning)
	}
	return fmt.Sprintf("%s: %s (%s)", name, meaning, byDefault)
}

var defaultInUsage = regexp.MustCompile(`^(.*) \(default:? (.*)\)$`)

// splitUsage returns what a flag means and its default, which is empty if it has none.
// A default that is more than a plain value is written at the end of the flag's usage.
func splitUsage(flag *pflag.Flag) (meaning, byDefault string) {
	_, usage := pflag.UnquoteUsage(flag)
	if match := defaultInUsage.FindStringSubmatch(usage); match != nil {
		return match[1], shorten(match[2])
	}
	if slices.Contains([]string{"false", "0", "[]"}, flag.DefValue) {
		return usage, ""
	}
	return usage, shorten(flag.DefValue)
}

var (
	wholeMinutes   = regexp.MustCompile(`^(\d+m)0s$`)
	wholeMillions  = regexp.MustCompile(`^(\d+)000000$`)
	wholeThousands = regexp.MustCompile(`^(\d+)000$`)
)

// shorten writes a default as a user would: 5m for 5m0s, and 10k for 10000.
func shorten(value string) string {
	value = wholeMinutes.ReplaceAllString(value, "${1}")
	value = wholeMillions.ReplaceAllString(value, "${1}m")
	return wholeThousands.ReplaceAllString(value, "${1}k")
}

func code(text string) string {
	return "`" + text + "`"
}
