package local

import (
	"fmt"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/zk/internal/client"
)

// What a server allows with the zoo_sample.cfg that ZooKeeper ships. All three count in its ticks of 2 s.
const (
	stockMinSession = 4 * time.Second
	stockMaxSession = 40 * time.Second
	stockInitLimit  = 20 * time.Second
)

// advise adds what `kctl tune` needs to the report of a local ensemble.
//
// A user's ensemble has other clients and more data than kctl's own. So the limits on sessions and on
// copying a snapshot stay at their stock lengths, unless the failure timeout needs them wider.
func (t tuning) advise(r *backend.Report) {
	initLimit := max(t.initLimit(), stockInitLimit)
	minSession := min(t.sessionTimeout, stockMinSession)
	maxSession := max(client.DataTimeout(t.sessionTimeout), stockMaxSession)

	r.Timers = map[string]string{
		"tickTime":          millis(t.tickTime()),
		"initLimit":         t.ticks(initLimit),
		"syncLimit":         t.ticks(t.syncLimit()),
		"minSessionTimeout": millis(minSession),
		"maxSessionTimeout": millis(maxSession),
	}
	r.Rollout = []backend.RolloutStep{{
		Where: "every ZooKeeper server, in zoo.cfg",
		Keys:  []string{"tickTime", "initLimit", "syncLimit", "minSessionTimeout", "maxSessionTimeout"},
		Note: fmt.Sprintf("Set all five together: the others count in ticks, or follow tickTime if left out. "+
			"If your servers now allow sessions over %v, or over %v for initLimit, keep those lengths.",
			maxSession, initLimit.Round(time.Second)),
	}}
}
