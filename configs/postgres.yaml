# Three controllers, five brokers, and a PostgreSQL primary with two synchronous standbys.
# kctl runs those from your own PostgreSQL programs; `kctl doctor` says how to install them.
#
#   kctl cluster up -c configs/postgres.yaml

backend: postgres     # or postgres:log, or postgres:classic
quorum: 3             # controllers, and PostgreSQL servers: 1, 3 or 5
brokers: 5
racks: [a, b, c]
failure_timeout: 2s

topics:
  - name: orders
    partitions: 6
    replicas: 3
