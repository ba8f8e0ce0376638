package own_test

import (
	"errors"
	"testing"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/testing/kctltest"
)

// In the classic mode a large commit lands key by key, and the controller's image has none of it until the end.
func TestAuditTakesNoCommitInFlightForOneThatWasLeftHalfDone(t *testing.T) {
	t.Parallel()
	c := kctltest.Up(t, drivers(), map[string]string{
		"backend": "etcd:classic", "dir": t.TempDir(), "brokers": "1", "quorum": "1", "failure_timeout": "10s",
	})
	ctx := kctltest.Context(t)
	created := make(chan error, 1)
	go func() {
		topic := &api.NewTopic{Name: "large", Partitions: 3000, Replicas: 1}
		results, err := c.Admin.CreateTopics(ctx, &api.CreateTopicsRequest{Topics: []*api.NewTopic{topic}})
		created <- errors.Join(err, results.Err())
	}()
	for len(created) == 0 {
		audit, _, err := c.AuditWhen(ctx, own.AnyImage)
		must(t, err)
		must(t, audit.Check(c.Live()))
	}
	must(t, <-created)
}
