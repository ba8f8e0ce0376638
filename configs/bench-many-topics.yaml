# 100,000 topics of one partition each, where the cost of a topic outweighs that of a partition.
#
#   kctl bench -c configs/bench-many-topics.yaml

failure_timeout: 2s

bench:
  scenarios: [failover, shutdown]
  backends: [zk, etcd, raft]
  partitions: [100k]
  partitions_per_topic: 1
