package serverconf

import (
	"time"

	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/serverprops"
)

// OnZooKeeper takes the session that the ensemble grants for the failure timeout. Kafka's own timers do without it.
func OnZooKeeper(cfg *config.Config, session time.Duration) Conf {
	c := newConf(cfg, serverprops.ZooKeeper)
	c.KeepLogsQuiet()
	c.Properties[ConnectionTimeout] = Millis(TimeToConnect)
	if !cfg.Kafka.OwnTimers {
		c.SetTimers(map[string]string{serverprops.ZooKeeperSession: Millis(session)})
	}
	return c
}

// By default the connection's timeout is the session's, which JVMs that start together can miss.
const (
	ConnectionTimeout = "zookeeper.connection.timeout.ms"
	TimeToConnect     = time.Minute
)
