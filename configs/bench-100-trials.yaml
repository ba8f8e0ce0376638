# Whether disk use levels off: 100 shutdowns on one cluster. It takes about 23 minutes on 2 cores.
# Each trial in results.json has resources.disk_bytes.
#
#   kctl bench -c configs/bench-100-trials.yaml

failure_timeout: 2s

bench:
  scenarios: [shutdown]
  backends: ["zk:log", "etcd:log", raft, "postgres:log", "nats:log"]
  partitions: [1m]
  trials: 100
  rounds: 1
