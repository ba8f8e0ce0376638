# What distance does to each design: kctl bench -c configs/bench-distance.yaml
network:
  preset: zones
  rtt: [1ms, 30ms] # between zones; each is a run of its own
bench:
  backends: ["zk:classic", zk, etcd, "zk:log", "etcd:log", raft]
