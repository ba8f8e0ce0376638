// Kctl runs a Kafka-style controller on ZooKeeper, etcd, raft, KRaft's protocol, PostgreSQL or NATS, and times how
// each recovers from failures.
package main

import (
	"github.com/kctl/kctl"
	"github.com/kctl/kctl/backend/etcd"
	"github.com/kctl/kctl/backend/kraft"
	"github.com/kctl/kctl/backend/nats"
	"github.com/kctl/kctl/backend/postgres"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/backend/zk"
)

func main() {
	kctl.Main(zk.Driver(), etcd.Driver(), raft.Driver(), kraft.Driver(), postgres.Driver(), nats.Driver())
}
