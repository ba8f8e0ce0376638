VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -X github.com/kctl/kctl/internal/version.release=$(VERSION)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
TOOLS := $(CURDIR)/bin/tools
LINT_VERSION := 2.12.2
LINT := $(TOOLS)/golangci-lint-v$(LINT_VERSION)
APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
APIDIFF := $(TOOLS)/apidiff-$(APIDIFF_VERSION)
# The commit whose public API must go on compiling.
RELEASED := 1295fbc

.PHONY: build bench test test-all test-interop lint api generate docs results dist clean
.PHONY: bench-baseline bench-network bench-hosts bench-gate bench-forecast bench-producers soak soak-kafka
.PHONY: measure-timeouts

build:
	go build -ldflags '$(LDFLAGS)' -o bin/kctl ./cmd/kctl

# Without ZooKeeper the bench still covers the other backends. Pass flags as ARGS='...'.
bench: build
	-@bin/kctl setup zookeeper
	bin/kctl bench $(ARGS)

# The quick tests. They need only Go, and the last lines name what was left out for a missing program.
test: build
	@scripts/test quick

# The slow tests too, and the race detector.
test-all: build
	@scripts/test all

# The part of test-all that runs Kafka and its clients.
test-interop: build
	@scripts/test interop

# kctl beside bare clients of each store, and its rules beside a plain copy. Run it on an idle machine.
bench-baseline: build
	bin/kctl setup zookeeper
	go test -p 1 -timeout 60m -run '^$$' -bench 'Baseline|Shutdown|Compaction|Observers' \
		-benchtime 4s -count $(or $(COUNT),3) ./backend/... ./internal/core/controller/rules

# How closely emulated networks keep to their settings.
bench-network:
	TEST_STRICT=1 go test -run '^$$' -bench Accuracy -benchtime 4x ./internal/host/emulated

# The benchmarks of ssh hosts.
bench-hosts: build
	bin/kctl setup zookeeper
	TEST_STRICT=1 go test -timeout 60m -run '^$$' -bench . -benchtime 1x -v ./internal/host/remote

# How often compare's gate fails on real runs beside a load that comes and goes. It takes about 15 minutes.
bench-gate:
	go test -timeout 60m -run '^$$' -bench Gate -benchtime $(or $(COUNT),15)x ./bench

# How well the times of three runs are forecast. It takes about 40 minutes.
bench-forecast: build
	bin/kctl setup zookeeper
	bin/kctl setup kafka
	go test -timeout 90m -run '^$$' -bench Forecast -benchtime 1x ./bench

# How far the producers move a whole cluster's times. It takes about 15 minutes.
bench-producers: build
	bin/kctl setup zookeeper
	bin/kctl setup kafka
	go test -timeout 60m -run '^$$' -bench Producers -benchtime $(or $(COUNT),10)x ./internal/harness/kafka/whole

# Many more seeded schedules than the tests run.
soak: build
	bin/kctl setup zookeeper
	go test -timeout 60m ./internal/kraft ./internal/testing/sim -run Schedules -v -schedules 100000
	bin/kctl check --network zones --seed 1 --seeds 20 $(ARGS)

# Every fault of the network, on real Kafka.
soak-kafka: build
	bin/kctl setup zookeeper
	bin/kctl setup kafka
	bin/kctl bench isolate partial link zone stall --network zones \
		--backends kafka:zk,kafka --partitions 1k --trials 1 --failure-timeout 3s $(ARGS)
	bin/kctl bench isolate partial link zone stall --network zones \
		--backends kafka:zk-full,kafka:full --partitions 300 --brokers 4 --trials 1 $(ARGS)

# Each checkout has its own cache. golangci-lint keys a finding by the code, but stores it with the file's full path.
# From a shared cache it would read another checkout's file to see whether the finding is excluded.
lint: $(LINT)
	go vet ./...
	GOLANGCI_LINT_CACHE=$(CURDIR)/bin/lint-cache $(LINT) run

# conda-forge's build, for those who have micromamba, spares minutes of compiling.
$(LINT):
	{ command -v micromamba && \
		micromamba create -q -y -p $@.env -c conda-forge golangci-lint=$(LINT_VERSION) && \
		cp $@.env/bin/golangci-lint $(TOOLS); } || \
		GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
	mv $(TOOLS)/golangci-lint $@

# Fails if a program written for the released commit could stop compiling. apidiff itself exits 0 either way.
# It also lists the fields of backendtest's unexported `settings`, though no other package can get such a value.
api: $(APIDIFF)-$(RELEASED).api
	@broken=$$($(APIDIFF) -m -incompatible $< $$(go list -m) 2>bin/api.log) || { cat bin/api.log; exit 1; }; \
	broken=$$(echo "$$broken" | grep -vF 'backendtest.settings.'); \
	test -z "$$broken" || { echo "incompatible with $(RELEASED):"; echo "$$broken"; exit 1; }

# Exports the released commit's API, once.
$(APIDIFF)-$(RELEASED).api: $(APIDIFF)
	set -e; old=$$(mktemp -d); trap 'rm -rf "$$old"' EXIT; \
	git archive -o "$$old/tar" $(RELEASED); cd "$$old"; tar -xf tar; $(APIDIFF) -m -w api $$(go list -m); mv api $@

$(APIDIFF):
	GOBIN=$(TOOLS) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
	mv $(TOOLS)/apidiff $@

# Rewrites the generated parts of docs/commands.md and docs/config.md. `make test` fails while they are stale.
docs:
	go test -count=1 ./cmd/kctl -run '^TestTheReferenceMatchesTheCode$$' -update-docs

# Renders the figures of docs/results.md, docs/choosing.md and the README from the runs in docs/results.
results:
	go test -count=1 ./bench/report -run '^TestTheDocsShowTheCommittedRuns$$' -update-docs

LOGS := zk:log,etcd:log,raft,kraft,postgres:log,nats:log

# The arguments of those runs. `make measure-sweep` replaces one. Run it on an idle machine, from a clean commit.
RUN_default :=
RUN_sweep := -c configs/bench-sweep.yaml
RUN_wide := -c configs/bench-1000-brokers.yaml
RUN_topics := -c configs/bench-many-topics.yaml
RUN_kafka := --backends kafka:zk,kafka,zk:classic,raft --partitions 10k,100k
RUN_whole := shutdown crash failover --backends kafka:zk-full,kafka:full --partitions 2k --brokers 4 --trials 6
RUN_calibration := crash shutdown failover --backends kafka:zk-full,kafka:full,kafka:zk,kafka \
	--partitions 500,4k --brokers 4 --failure-timeout stock
RUN_distance := -c configs/bench-distance.yaml
RUN_faults := all --network zones --backends zk:classic,zk,zk:log,etcd,etcd:log,raft,kraft,kafka:zk,kafka
RUN_pull := --backends raft,kraft --partitions 10k,2m --failure-timeout 2s --trials 8
RUN_pull-distance := --backends raft,kraft --rtt 1ms,30ms --trials 8
RUN_stores := --backends all
RUN_store-faults := failover crash store-failover isolate partial link zone stall \
	--network zones --backends $(LOGS) --partitions 1k
RUN_store-scale := -c configs/bench-1000-brokers.yaml --backends postgres:log,nats:log --partitions 10k,2m

measure-%: build
	@test '$(origin RUN_$*)' = file || { echo 'there is no run $*'; exit 2; }
	bin/kctl setup zookeeper
	bin/kctl setup kafka
	bin/kctl bench $(RUN_$*) --out kctl-results/$*
	cp kctl-results/$*/results.json docs/results/$*.json

measure-timeouts: build
	bin/kctl setup zookeeper
	mkdir -p docs/results/timeouts
	bin/kctl tune --backends $(LOGS) --network zones --pause 300ms --disturbances 30 --budget 30m --format json \
		>docs/results/timeouts/stores.json

# Rebuilds the gRPC code and the reference.
generate:
	GOBIN=$(TOOLS) go install github.com/bufbuild/buf/cmd/buf@v1.75.0
	GOBIN=$(TOOLS) go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
	GOBIN=$(TOOLS) go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
	PATH="$(TOOLS):$$PATH" buf generate
	$(MAKE) docs

# Builds an archive for each platform, and their checksums.
dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=kctl-$(VERSION)-$${platform%/*}-$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} \
			go build -trimpath -ldflags '-s -w $(LDFLAGS)' -o dist/$$name/kctl ./cmd/kctl; \
		cp -R README.md docs configs dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && if command -v sha256sum >/dev/null; then sha256sum *.tar.gz; else shasum -a 256 *.tar.gz; fi >SHA256SUMS

clean:
	rm -rf bin dist
