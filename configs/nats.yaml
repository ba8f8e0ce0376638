# Three controllers, five brokers, and three NATS servers, which are built into kctl.
#
#   kctl cluster up -c configs/nats.yaml

backend: nats         # or nats:log, or nats:classic
quorum: 3             # controllers, and NATS servers: 1, 3 or 5
brokers: 5
racks: [a, b, c]
failure_timeout: 15s  # with less, the controller may lose its term while NATS replaces its own leader

topics:
  - name: orders
    partitions: 6
    replicas: 3
