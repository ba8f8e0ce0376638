# Recovery against size, in batches and on a log. It takes 20 to 30 minutes on 2 cores, and saves each trial at once.
#
#   kctl bench -c configs/bench-sweep.yaml

failure_timeout: 2s

bench:
  scenarios: [failover, shutdown]
  backends: [zk, etcd, "zk:log", "etcd:log", raft]
  partitions: [1k, 10k, 100k, 1m, 2m]
  # Targets that keep a key for each partition are left out of the sizes above these.
  limits:
    etcd: 1m
    zk: 1m
    "etcd:classic": 200k
    "zk:classic": 200k
