package kvtest

import (
	"context"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend/internal/kvcluster"
	"github.com/kctl/kctl/backend/internal/memkv"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestASoundStorePasses(t *testing.T) { Run(t, memkv.New(memkv.Sound).Spec(), nil) }

func TestTheBrokenPromiseIsNamed(t *testing.T) {
	for _, c := range []struct {
		flaw          memkv.Flaw
		promise, want string
	}{
		{memkv.StaleReads, "NoReadIsStale", "a stale read"},
		{memkv.PartialBatches, "ABatchLandsWhole", "a batch landed in part"},
		{memkv.LateWrites, "NoWriteLandsAfterItsConditionHasFailed", "landed after the key of its condition had changed"},
		{memkv.LateWrites, "OneOfSeveralRivalsWins", "succeeded on the condition that it had version"},
		{memkv.FirstConditionOnly, "AFailedConditionChangesNothing", "a write succeeded"},
	} {
		t.Run(c.promise, func(t *testing.T) {
			spec := memkv.New(c.flaw).Spec()
			cluster := kvcluster.Start(t, spec, testcluster.Config{Direct: true})
			err := context.Canceled
			for _, p := range promises(spec) {
				if p.name == c.promise {
					err = p.check(newSession(t, cluster, p))
				}
			}
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("the check returned %v, want %q", err, c.want)
			}
		})
	}
}
