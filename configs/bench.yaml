# What `kctl bench` does with no arguments, as a file to start from.
#
#   kctl bench -c configs/bench.yaml

brokers: 5
quorum: 3
failure_timeout: 1s

bench:
  scenarios: [shutdown, failover]   # `kctl bench --help` lists them all
  # backends: ["zk:classic", zk, "zk:log", etcd, "etcd:log", raft]   # if left out, those of these that can run here
  partitions: [10k]
  partitions_per_topic: 100
  replicas: 3
  trials: 3
  rounds: 3                         # fresh clusters that the trials are spread over; fewer name no winner
  seed: 1
