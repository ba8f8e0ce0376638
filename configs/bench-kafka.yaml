# Real Apache Kafka KRaft controllers as a reference, beside kctl's raft backend.
# The brokers are stand-ins, so the times are the controller's share of each fault.
#
#   kctl setup kafka
#   kctl bench -c configs/bench-kafka.yaml

failure_timeout: 2s

bench:
  scenarios: [shutdown, crash, failover]
  backends: [kafka, raft]
  partitions: [200k]

# kafka:
#   home: /opt/kafka   # to run another installation than the one that kctl finds
#   heap: 2g           # of each controller
