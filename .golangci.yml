version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usetesting
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: (internal/host/|_test\.go), linters: [forbidigo]}
  settings:
    forbidigo:
      forbid:
        - {pattern: '^(syscall|unix)\.(Kill|ForkExec)$|^os\.(Start|Find)Process$', msg: only internal/host starts or signals a process}
        - {pattern: '\.ResetConnectBackoff$', msg: gRPC walks a map there without its lock; keep the back-off short instead}
    depguard:
      rules:
        hosts:
          files: ["!**/internal/host/**", "!$test"]
          deny:
            - {pkg: os/exec, desc: only internal/host starts a process}
            - {pkg: github.com/prometheus/procfs, desc: only internal/host inspects a process}
            - {pkg: github.com/shirou/gopsutil/v4/process, desc: only internal/host inspects a process}
        core:
          # Only main names a backend; everything else reaches one through backend.Driver.
          files: ["**/internal/**", "**/bench/**", "**/backend/backendtest/**", "**/backend/kv/**", "**/kctl.go", "!**/backend/etcd/**", "!**/backend/zk/**", "!$test"]
          deny:
            - {pkg: github.com/kctl/kctl/backend/etcd, desc: reach backends through backend.Driver}
            - {pkg: github.com/kctl/kctl/backend/zk, desc: reach backends through backend.Driver}
            - {pkg: github.com/kctl/kctl/backend/raft, desc: reach backends through backend.Driver}
            - {pkg: github.com/kctl/kctl/backend/kraft, desc: reach backends through backend.Driver}
            - {pkg: github.com/kctl/kctl/backend/postgres, desc: reach backends through backend.Driver}
            - {pkg: github.com/kctl/kctl/backend/nats, desc: reach backends through backend.Driver}
            - {pkg: github.com/jackc, desc: only backend/postgres speaks to PostgreSQL}
            - {pkg: github.com/nats-io, desc: only backend/nats speaks to NATS}
            - {pkg: go.etcd.io/etcd, desc: only backend/etcd speaks to etcd}
            - {pkg: github.com/hashicorp/raft, desc: only backend/raft speaks raft}
        public:
          # These show that package kv is enough for a store in another module.
          files: ["**/backend/postgres/**", "**/backend/nats/**", "**/examples/**", "!$test"]
          deny:
            - {pkg: github.com/kctl/kctl/internal, desc: a store on kv imports public packages alone}
            - {pkg: github.com/kctl/kctl/backend/internal, desc: a store on kv imports public packages alone}
        zookeeper:
          files: ["!**/backend/zk/**", "!**/internal/harness/kafka/znode/**", "!$test"]
          deny:
            - {pkg: github.com/go-zookeeper/zk, desc: only backend/zk and Kafka's own znodes need ZooKeeper's client}
        backends:
          files: ["**/backend/**"]
          deny:
            - {pkg: github.com/kctl/kctl/internal/core/metadata, desc: a backend does not know what a partition is}
            - {pkg: github.com/kctl/kctl/internal/core/controller, desc: a backend does not know what a partition is}
            - {pkg: github.com/kctl/kctl/internal/core/broker, desc: a backend does not know what a partition is}
            - {pkg: github.com/kctl/kctl/bench, desc: a backend does not know that it is measured}
        rules:
          files: ["**/internal/core/controller/rules/**", "!$test"]
          deny:
            - {pkg: os, desc: the rules are pure}
            - {pkg: net, desc: the rules are pure}
            - {pkg: time, desc: the rules are pure}
            - {pkg: sync, desc: the rules are pure}
            - {pkg: context, desc: the rules are pure}
        protocol:
          files: ["**/internal/kraft/*.go", "!$test"]
          list-mode: strict
          allow: [cmp, errors, fmt, math$, slices, time] # time for its durations
        measured:
          files: ["**/internal/core/controller/**", "**/internal/core/broker/**", "**/internal/core/metadata/**", "**/internal/core/node/**", "**/backend/**", "!$test"]
          deny:
            - {pkg: github.com/kctl/kctl/internal/harness, desc: the core does not know that it is measured}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
