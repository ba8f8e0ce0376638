# Local controllers and brokers on a PostgreSQL of your own. Put in its address first.
#
#   kctl cluster up -c configs/external-postgres.yaml
#   kctl bench -c configs/external-postgres.yaml
#
# kctl writes only in its schema, refuses a schema that holds other data, removes what a
# bench wrote, and never signals your server.

backend: postgres
failure_timeout: 3s

postgres:
  url: postgres://127.0.0.1:5432/postgres
  schema: kctl
  user: kctl             # with the password in KCTL_POSTGRES_PASSWORD
  # ca_file: ca.pem      # turns TLS on; paths are relative to this file

bench:
  backends: [postgres, "postgres:log"]
  partitions: [1k]
