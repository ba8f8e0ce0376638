# A wide cluster: 1,000 brokers, each with its own registration and session.
#
#   kctl bench -c configs/bench-1000-brokers.yaml

brokers: 1000
failure_timeout: 2s

bench:
  scenarios: [shutdown, failover]
  backends: [raft]
  partitions: [2m]
  # Brokers that share a process share one image, so metadata is sent once to each process.
  broker_processes: 8
