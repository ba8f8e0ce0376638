package reference

// pendingComments stands in for the comments on fields whose own comments are not yet written for users.
var pendingComments = map[string]string{
	"Tuning.FailureTimeout": "FailureTimeout is the typical time to notice a death, from 100ms to 1h. " +
		"A backend warns if it cannot honour it.",
	"Tuning.ShutdownTimeout": "ShutdownTimeout is how long a broker waits for permission to stop before" +
		" it stops anyway.",
	"Tuning.LogLevel":          "LogLevel is `debug`, `info`, `warn` or `error`.",
	"Controller.AutoRebalance": "AutoRebalance moves leaderships back to preferred replicas.",
	"Controller.RebalanceInterval": "RebalanceInterval is how often to rebalance, and to look for unclean " +
		"elections that have become allowed.",
	"Controller.UncleanElection": "UncleanElection applies to topics that do not set " +
		"`unclean.leader.election.enable`.",
	"Controller.QueueTimeIdle": "QueueTimeIdle is the idle time after which the time-in-queue metric is " +
		"cleared.",
	"Controller.StoreTimeout": "StoreTimeout limits one load or commit; a controller that passes it " +
		"resigns.",
	"Controller.MaxPartitions": "MaxPartitions is the most partitions in the cluster.",
	"Controller.MaxPartitionsPerRequest": "MaxPartitionsPerRequest is the most partitions that one request may " +
		"create.",
	"TLS.CAFile": "CAFile is the authority that signed every certificate.",
	"TLS.CertFile": "CertFile is a certificate for both server and client authentication. A " +
		"node's names its advertised host.",
	"TLS.KeyFile": "KeyFile is that certificate's key.",
	"Node.ID":     "ID is unique, and not negative.",
	"Node.Roles": "Roles are `controller`, `broker` or both. 1, 3 or 5 nodes are " +
		"controllers.",
	"Node.Rack":           "Rack is a broker's rack.",
	"Node.Listen":         "Listen is the address of kctl's own RPC.",
	"Node.Advertise":      "Advertise is where others reach `listen`.",
	"Node.PeerListen":     "PeerListen is a controller's address for the traffic of raft or kraft.",
	"Node.PeerAdvertise":  "PeerAdvertise is where others reach `peer_listen`.",
	"Node.KafkaListen":    "KafkaListen is a broker's address for Kafka's protocol; optional.",
	"Node.KafkaAdvertise": "KafkaAdvertise is where clients reach `kafka_listen`.",
	"Node.MetricsListen":  "MetricsListen serves `/metrics` and `/healthz`; optional.",
	"Node.Guests":         "Guests are further brokers that share this broker's process and image.",
	"Guest.ID":            "ID is unique among all nodes and guests.",
	"Guest.Rack":          "Rack is the guest's rack.",
	"Topic.Name":          "Name is required.",
	"Topic.Partitions":    "Partitions is 1 if left out.",
	"Topic.Replicas":      "Replicas is 1 if left out.",
	"Topic.Assignment": "Assignment gives each partition's brokers, as in `\"1:2,2:3\"`, in place " +
		"of the two counts.",
	"Topic.Configs": "Configs are Kafka's topic configs.",
	"Host.Address": "Address is where ssh goes: `db1`, `me@db1:2222`, `[2001:db8::1]:2222` or" +
		" `ssh://db1:2222`.",
	"Host.IP": "IP is the IPv4 address at which the other hosts reach it, if not the one" +
		" that ssh reaches.",
	"Host.Roles": "Roles are any of `controller`, `store` and `broker`; by default all.",
	"Host.Zone":  "Zone is where brokers of that rack run. `cluster` commands can name it.",
	"Host.Dir": "Dir holds the binary, the jars and the data; by default " +
		"`~/.cache/kctl/hosts`. `\"~\"` is the home there.",
	"Network.Preset": "Preset is `loopback`, `lan`, `zones` or `regions`. From a flag or a " +
		"variable, `loopback` sets a file's whole section aside.",
	"Network.RTT": "RTT is the round trip between zones, at most 1s. A bench takes several, " +
		"and runs at each.",
	"Network.LocalRTT": "LocalRTT is the round trip within a zone; never more than that between " +
		"zones.",
	"Network.Jitter": "Jitter is the most that chance adds to a round trip, at most 1s. Packets" +
		" keep their order.",
	"Network.Loss":      "Loss is the share of packets lost, at most 50%.",
	"Network.Bandwidth": "Bandwidth limits a host in each direction; 0 for no limit.",
	"Network.Fsync":     "Fsync is the time of an fsync, at most 1s; 0 for the machine's.",
}
