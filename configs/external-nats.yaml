# Local controllers and brokers on NATS servers of your own, of version 2.12 or later. Put in their addresses first.
#
#   kctl cluster up -c configs/external-nats.yaml
#   kctl bench -c configs/external-nats.yaml
#
# kctl writes only in its stream, refuses a stream that holds other data, removes what a
# bench wrote, and never signals your servers.

backend: nats
failure_timeout: 3s

nats:
  servers: ["127.0.0.1:4222"]
  monitors: ["127.0.0.1:8222"]  # where kctl reads whether the servers sync each write
  stream: kctl
  # user: kctl                  # with the password in KCTL_NATS_PASSWORD
  # ca_file: ca.pem             # turns TLS on; paths are relative to this file

bench:
  backends: [nats, "nats:log"]
  partitions: [1k]
