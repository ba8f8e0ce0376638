package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/wait"
)

func hasWAL(dir string) bool { return wal.Exist(datadir.ToWALDir(dir)) }

// checkQuorumOfData is CheckLoss for the members that lack a log, though their directories may have other files.
func (c *Cluster) checkQuorumOfData() error {
	if c.config.Apart {
		return nil // The members' directories are on other hosts.
	}
	var emptied []string
	for _, m := range c.config.Members {
		if !hasWAL(dataDir(m)) {
			emptied = append(emptied, m.Dir)
		}
	}
	return c.CheckLoss(emptied)
}

// CheckLoss refuses a cluster in which a majority has lost its data. rejoin would find that out only by waiting.
func (c *Cluster) CheckLoss(emptied []string) error {
	if len(emptied) <= len(c.config.Members)/2 {
		return nil
	}
	return fmt.Errorf("%w: most etcd members have lost their data (%s), which leaves no quorum; %s",
		backend.ErrUnusable, strings.Join(emptied, ", "), restoreRemedy)
}

// rejoin replaces a member that has lost its data, by etcd's own procedure: the others remove it, and add it
// under a new id. If it were started as at first, it would have its old id without the votes cast under that id,
// and would vote at once whenever no other member is up to object.
func (m memberSpec) rejoin(ctx context.Context, config *embed.Config) error {
	if len(m.Clients) == 1 {
		return fmt.Errorf("%w: the only etcd member has lost its data; %s", backend.ErrUnusable, restoreRemedy)
	}
	others, err := m.dialOthers(config)
	if err != nil {
		return err
	}
	defer others.Close()

	// This allows for an election, and for the 5 s for which etcd wants its members connected before it adds one.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second+10*m.Election)
	defer cancel()
	err = wait.Until(ctx, 100*time.Millisecond, func() error {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second+m.Election)
		defer cancel()
		return replaceMember(attempt, others, config)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("this etcd member has lost its data, and the others have not replaced it (%w); "+
			"start it again once all of them run; if they have lost their data too, %s", err, restoreRemedy)
	}
	return err
}

func (m memberSpec) dialOthers(config *embed.Config) (*clientv3.Client, error) {
	others := slices.Delete(slices.Clone(m.Clients), m.Index, m.Index+1)
	options := clientv3.Config{Endpoints: others, Logger: zap.NewNop()}
	if !config.ClientTLSInfo.Empty() {
		tlsConfig, err := config.ClientTLSInfo.ClientConfig()
		if err != nil {
			return nil, err
		}
		options.TLS = tlsConfig
	}
	return clientv3.New(options)
}

// replaceMember removes and adds the member that config describes, and sets config to join the cluster
// as that then is. It can be repeated after a failure.
func replaceMember(ctx context.Context, others *clientv3.Client, config *embed.Config) error {
	peerURL := config.AdvertisePeerUrls[0].String()
	listed, err := others.MemberList(ctx)
	if err != nil {
		return err
	}
	for _, member := range listed.Members {
		if !slices.Contains(member.PeerURLs, peerURL) {
			continue
		}
		if _, err := others.MemberRemove(ctx, member.ID); err != nil {
			return err
		}
	}

	added, err := others.MemberAdd(ctx, []string{peerURL})
	if err != nil {
		return err
	}
	var cluster []string
	for _, member := range added.Members {
		name := cmp.Or(member.Name, fmt.Sprint(member.ID)) // A member that has yet to start has no name.
		if member.ID == added.Member.ID {
			name = config.Name
		}
		cluster = append(cluster, name+"="+member.PeerURLs[0])
	}
	config.InitialCluster = strings.Join(cluster, ",")
	config.ClusterState = embed.ClusterStateFlagExisting
	return nil
}
