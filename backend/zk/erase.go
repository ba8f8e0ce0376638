package zk

import (
	"context"
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/zk/internal/client"
)

const (
	deletesPerMulti = 500
	subtreesAtOnce  = 4
)

// erase deletes the epoch first, which fences any controller. It deletes the marker last, so that an
// erase that is cut short can be done again.
func (s *store) erase(ctx context.Context, from client.Source) error {
	marked, err := s.hasMarker(ctx, from)
	if err != nil || !marked {
		return err
	}
	if err := deleteTree(ctx, from, s.layout.epoch); err != nil {
		return err
	}
	return deleteTree(ctx, from, s.layout.root)
}

// deleteTree deletes a znode and all below it. It starts again if another client changes the tree meanwhile.
func deleteTree(ctx context.Context, from client.Source, path string) error {
	return modes.Retry(ctx, func() error {
		n, err := client.Read(ctx, from, path, client.GetChildren)
		if err != nil || !n.Found {
			return err
		}
		for names := range slices.Chunk(n.Children, deletesPerMulti) {
			if err := deleteChildren(ctx, from, path, names); err != nil {
				return client.RetryOn(err, zk.ErrNoNode)
			}
		}

		err = client.Multi{client.Delete(path)}.Apply(ctx, from)
		return client.RetryOn(err, zk.ErrNoNode, zk.ErrNotEmpty)
	})
}

// deleteChildren takes the children for leaves until ZooKeeper says otherwise, which saves a read for each key.
func deleteChildren(ctx context.Context, from client.Source, parent string, names []string) error {
	var leaves client.Multi
	for _, name := range names {
		leaves = append(leaves, client.Delete(parent+"/"+name))
	}
	err := leaves.Apply(ctx, from)
	if !errors.Is(err, zk.ErrNotEmpty) {
		return err
	}

	var subtrees errgroup.Group
	subtrees.SetLimit(subtreesAtOnce)
	for _, name := range names {
		subtrees.Go(func() error { return deleteTree(ctx, from, parent+"/"+name) })
	}
	return subtrees.Wait()
}
