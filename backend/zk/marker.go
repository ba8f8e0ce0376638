package zk

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/zk/internal/client"
)

// hasMarker says whether the cluster's root exists. It fails if the root holds anything but the cluster's marker.
func (s *store) hasMarker(ctx context.Context, from client.Source) (bool, error) {
	root, err := client.Read(ctx, from, s.layout.root, client.GetData)
	if err != nil || !root.Found {
		return false, err
	}
	return true, modes.CheckMarker(root.Data, s.config, s.layout.root)
}

// ensureMarker creates the cluster's root, unless that exists already.
func (s *store) ensureMarker(ctx context.Context, from client.Source) error {
	return modes.Retry(ctx, func() error {
		marked, err := s.hasMarker(ctx, from)
		if err != nil || marked {
			return err
		}
		// Another node may create the znodes first, or ZooKeeper may remove an empty container above them.
		return client.RetryOn(s.writeMarker(ctx, from), zk.ErrNodeExists, zk.ErrNoNode)
	})
}

// writeMarker creates the root and all below it, if a new cluster may start there.
func (s *store) writeMarker(ctx context.Context, from client.Source) error {
	if err := modes.CheckNewCluster(s.config, "ZooKeeper's "+s.layout.root); err != nil {
		return err
	}
	if err := s.prepareChroot(ctx, from); err != nil {
		return err
	}
	if err := s.layout.createAll(modes.NewMarker(s.config)).Apply(ctx, from); err != nil {
		return fmt.Errorf("creating %s: %w", s.layout.root, err)
	}
	return nil
}

// prepareChroot creates the chroot, or checks that nobody else is using it.
func (s *store) prepareChroot(ctx context.Context, from client.Source) error {
	chroot, err := client.Read(ctx, from, s.layout.chroot, client.GetChildren)
	if err != nil {
		return err
	}
	if !chroot.Found {
		return s.createChroot(ctx, from)
	}

	hasOtherChildren := slices.ContainsFunc(chroot.Children, func(name string) bool { return !isKctls(name) })
	if hasOtherChildren || chroot.Stat.DataLength > 0 {
		return modes.CheckMarker(nil, s.config, s.layout.chroot)
	}
	return nil
}

// createChroot creates the chroot and its ancestors as containers,
// which ZooKeeper removes by itself once their last child has gone.
func (s *store) createChroot(ctx context.Context, from client.Source) error {
	path := ""
	for name := range strings.SplitSeq(strings.TrimPrefix(s.layout.chroot, "/"), "/") {
		path += "/" + name
		acl := s.layout.acl
		if path != s.layout.chroot {
			acl = zk.WorldACL(zk.PermAll) // What lies above the chroot is not kctl's to lock.
		}
		if err := client.EnsureContainer(ctx, from, path, acl); err != nil {
			return err
		}
	}
	return nil
}
