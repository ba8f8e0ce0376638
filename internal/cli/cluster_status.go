package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

const (
	watchInterval = 500 * time.Millisecond
	clearScreen   = "\x1b[H\x1b[2J"
)

func (a *app) clusterStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the nodes, who leads, and what is wrong",
		Example: "  kctl cluster status\n  kctl cluster status --watch",
		Args:    arguments(0, 0),
	}
	watch := cmd.Flags().BoolP("watch", "w", false, "show it again whenever it changes, until Ctrl-C")
	format := dataFormatFlag(cmd)
	return a.local(cmd, func(c *own.Cluster, _ []string) error {
		unreachable := c.Reachable()
		if c.Spec == nil {
			return unreachable
		}
		if unreachable != nil {
			a.warn("the nodes cannot be asked: " + unreachable.Error())
		}
		if *watch {
			return a.watchStatus(cmd.Context(), c, format)
		}
		text, err := renderStatus(cmd.Context(), c, format)
		if err != nil {
			return err
		}
		_, err = io.WriteString(a.stdout, text)
		return err
	})
}

// watchStatus prints the status whenever it differs from the one before, until ctx ends.
func (a *app) watchStatus(ctx context.Context, c *own.Cluster, format *choice) error {
	var last string
	for {
		text, err := renderStatus(ctx, c, format)
		if err != nil {
			return err
		}
		if text != last {
			if _, err := io.WriteString(a.stdout, a.separated(text, format)); err != nil {
				return err
			}
			last = text
		}
		wait.For(ctx, watchInterval)
	}
}

// separated sets one of several tables off from the others. Documents of JSON need nothing between them.
func (a *app) separated(text string, format *choice) string {
	switch {
	case format.json():
		return text
	case animated(a.stdout):
		return clearScreen + text
	}
	return text + "\n"
}

func renderStatus(ctx context.Context, c *own.Cluster, format *choice) (string, error) {
	status := c.Status(ctx)
	if ctx.Err() != nil {
		// The nodes would seem not to answer.
		return "", ctx.Err()
	}
	var text bytes.Buffer
	if format.json() {
		err := writeJSON(&text, status)
		return text.String(), err
	}
	writeStatusSummary(&text, c, status)
	fmt.Fprintln(&text)
	err := writeProcessTable(&text, status)
	return text.String(), err
}

func writeStatusSummary(w io.Writer, c *own.Cluster, s own.Status) {
	fmt.Fprintf(w, "%s: %s\n", c.Spec.Backend, describeController(s.Controller, c.Unreachable(spec.RoleController)))
	if s.StoreLeader != "" && len(s.Store) > 0 {
		fmt.Fprintf(w, "Store leader: %s\n", s.StoreLeader)
	}
	if s.Metadata != nil {
		fmt.Fprintln(w, describeCounts(s))
	}
	if s.Bootstrap != "" {
		fmt.Fprintf(w, "Kafka bootstrap: %s\n", shortBootstrap(s))
	}
	if s.Network != nil {
		faults := s.Network.Faults
		phrases := slices.Concat([]string{c.Network().String()}, describeCuts(faults.Cuts), describeDegraded(faults))
		fmt.Fprintf(w, "Network: %s\n", strings.Join(phrases, "; "))
	}
	for _, n := range s.Nodes {
		if n.Abstains != "" {
			fmt.Fprintf(w, "Node %d takes no part in elections: %s.\n", n.ID, n.Abstains)
		}
	}
	if c.AllStopped() {
		fmt.Fprintln(w, describeDown(c))
		return
	}
	for _, problem := range s.Problems {
		fmt.Fprintf(w, "Problem: %s.\n", problem)
	}
}

func describeCounts(s own.Status) string {
	m := s.Metadata
	line := fmt.Sprintf("%s, %s: %d offline, %d under-replicated",
		plural(m.Topics, "topic"), plural(m.Partitions, "partition"), m.Offline, m.UnderReplicated)
	if m.Reassigning > 0 {
		line += fmt.Sprintf(", %d being reassigned", m.Reassigning)
	}
	if s.Controller == nil {
		line += fmt.Sprintf(" (as node %d last heard)", m.Source)
	}
	return line
}

func writeProcessTable(w io.Writer, s own.Status) error {
	inZone := func(roles, zone string) string {
		if s.Network == nil {
			return roles
		}
		return roles + " in " + zone
	}
	t := newTable(w, "NODE", "ROLES", "STATE", "PID", "CONTROLLER", "BROKER", "LEADS", "LAG", "METRICS")
	for _, n := range s.Nodes {
		leads := ""
		if n.Broker != "" {
			leads = strconv.FormatInt(n.Leaderships, 10)
		}
		t.row(n.ID, inZone(roles(n.Roles), n.Rack), n.State, pidCell(n.PID),
			n.Controller, n.Broker, leads, cellIfKnown(n.Lag), n.MetricsAddr)
	}
	for _, m := range s.Store {
		t.row(m.Name, inZone("store", m.Rack), m.State, pidCell(m.PID), "", "", "", "", "")
	}
	return t.Flush()
}

// pidCell is empty for a process that is gone.
func pidCell(pid int) string {
	if pid == 0 {
		return ""
	}
	return strconv.Itoa(pid)
}

// describeCuts names a link that is cut both ways only once.
func describeCuts(cuts []emulated.Cut) []string {
	var phrases []string
	for i, cut := range cuts {
		reverse := emulated.Cut{From: cut.To, To: cut.From}
		if slices.Contains(cuts[:i], reverse) {
			continue
		}
		switch {
		case !slices.Contains(cuts, reverse):
			phrases = append(phrases, cut.From+" cannot send to "+cut.To)
		case cut.To == "":
			phrases = append(phrases, cut.From+" is isolated")
		default:
			phrases = append(phrases, cut.From+" is cut from "+cut.To)
		}
	}
	return phrases
}

// describeDegraded names the hosts that lose packets or are slowed.
func describeDegraded(faults emulated.Faults) []string {
	var phrases []string
	for _, name := range slices.Sorted(maps.Keys(faults.Losses)) {
		phrases = append(phrases, fmt.Sprintf("%s loses %s of its packets", name, config.Share(faults.Losses[name])))
	}
	for _, name := range slices.Sorted(maps.Keys(faults.Slowed)) {
		slowness := faults.Slowed[name]
		if slowness.Delay > 0 {
			phrases = append(phrases, fmt.Sprintf("a round trip of %s takes %v longer", name, slowness.Delay))
		}
		if slowness.Fsync > 0 {
			phrases = append(phrases, fmt.Sprintf("an fsync of %s takes %v longer", name, slowness.Fsync))
		}
	}
	return phrases
}

// shortBootstrap keeps three addresses, which is enough for a client and fits a line.
func shortBootstrap(s own.Status) string {
	addrs := strings.Split(s.Bootstrap, ",")
	return strings.Join(addrs[:min(3, len(addrs))], ",")
}

func roles(all []spec.Role) string {
	var names []string
	for _, role := range all {
		names = append(names, string(role))
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}
