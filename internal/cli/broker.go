package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

func (a *app) brokerCommand() *cobra.Command {
	return group("broker", "List and unregister brokers", "  kctl broker list", a.brokerList(), a.brokerUnregister())
}

// A brokerSummary is one broker as `broker list` shows it.
type brokerSummary struct {
	ID          int32  `json:"id"`
	State       string `json:"state"`
	Epoch       int64  `json:"epoch"`
	Rack        string `json:"rack"`
	Leaderships int    `json:"leaderships"`
	Replicas    int    `json:"replicas"`
	Addr        string `json:"addr"`
	KafkaAddr   string `json:"kafka_addr"`
}

func (a *app) brokerList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the registered brokers",
		Example: "  kctl broker list",
		Args:    arguments(0, 0),
	}
	format := dataFormatFlag(cmd)

	return a.online(cmd, func(ctx context.Context, c *connection, _ []string) error {
		img, _, err := c.Read(ctx, &api.ReadRequest{AllTopics: true})
		if err != nil {
			return err
		}
		brokers := summarizeBrokers(img)
		if format.json() {
			return writeJSON(a.stdout, map[string][]brokerSummary{"brokers": brokers})
		}

		t := newTable(a.stdout, "BROKER", "STATE", "EPOCH", "RACK", "LEADERSHIPS", "REPLICAS", "KAFKA")
		for _, b := range brokers {
			t.row(b.ID, b.State, b.Epoch, b.Rack, b.Leaderships, b.Replicas, b.KafkaAddr)
		}
		return t.Flush()
	})
}

// summarizeBrokers never returns nil, which JSON would show as null.
func summarizeBrokers(img *metadata.Image) []brokerSummary {
	loads := img.Loads()
	summaries := []brokerSummary{}
	for _, b := range img.Brokers() {
		summaries = append(summaries, brokerSummary{
			ID:          b.ID,
			State:       b.State(),
			Epoch:       b.Epoch,
			Rack:        b.Rack,
			Leaderships: loads[b.ID].Leaderships,
			Replicas:    loads[b.ID].Replicas,
			Addr:        b.Addr,
			KafkaAddr:   b.KafkaAddr,
		})
	}
	return summaries
}

func (a *app) brokerUnregister() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unregister ID",
		Short: "Make the cluster forget a broker",
		Long: `Remove a broker's registration. Stop it first, since a running broker registers again.
Its replicas stay assigned to it until they are reassigned.`,
		Example:           "  kctl cluster stop 5 && kctl broker unregister 5",
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeBroker,
	}
	return a.online(cmd, func(ctx context.Context, c *connection, args []string) error {
		id, err := strconv.ParseUint(args[0], 10, 31)
		if err != nil {
			return usagef("%q is not a broker id", args[0])
		}
		if err := outcome(c.Unregister(ctx, int32(id))); err != nil {
			return err
		}
		_, err = fmt.Fprintf(a.stdout, "Broker %d unregistered.\n", id)
		return err
	})
}
