COMMIT ?= $(shell git describe --always --dirty --abbrev=12 --exclude '*' 2>/dev/null || echo unknown)
VERSION ?= $(shell git describe --tags --dirty 2>/dev/null || echo v0.0.0-$(COMMIT))
PREFIX ?= /usr/local
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
BIN ?= bin
STAMP := github.com/gantrymq/gantry/internal/version
BUILD := CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags '-X $(STAMP).version=$(VERSION) -X $(STAMP).commit=$(COMMIT)'
OWNED_BY_ROOT = $(if $(findstring GNU,$(shell tar --version)),--owner=0 --group=0,--uid=0 --gid=0)
LINT_VERSION := v2.15.0
LINT := .cache/bin/golangci-lint-$(LINT_VERSION)

.PHONY: build install dist deploy run demo demo-test consumer test check lint chaos chaos-cluster chaos-attached failover soak interop bench console alerts clean

build: ## bin/gantry-node and bin/gantryctl
	$(BUILD) -o $(BIN)/gantry-node ./cmd/node
	$(BUILD) -o $(BIN)/gantryctl ./cmd/gantryctl

install: build ## both programs into PREFIX/bin
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install $(BIN)/gantry-node $(BIN)/gantryctl '$(DESTDIR)$(PREFIX)/bin'

dist: ## an archive for each of PLATFORMS, and their checksums, in dist/
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=gantry-$(VERSION)-$$os-$$arch; \
		GOOS=$$os GOARCH=$$arch $(MAKE) --no-print-directory build BIN=dist/$$name/bin; \
		cp -R README.md CONTRIBUTING.md LICENSE docs deploy dist/$$name; \
		tar $(OWNED_BY_ROOT) -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $$(command -v sha256sum || echo shasum -a 256) *.tar.gz >SHA256SUMS

run: build ## three nodes on loopback, until Ctrl-C
	@exec bin/gantryctl local $(ARGS)

demo: build ## a real broker, three attached nodes and some applications, until Ctrl-C; needs Java and Maven
	@go build -o $(BIN)/gantry-demo ./test/demo
	@exec $(BIN)/gantry-demo $(ARGS)

demo-test: ## follow the demo's tour in a shell and in a browser; needs what demo and console do, and network namespaces
	test/demo/run $(ARGS)

consumer: ## a real RocketMQ consumer of topic orders in group billing
	@go build -o bin/consumer ./test/consumer
	@exec bin/consumer $(ARGS)

test: ## every test that needs only Go and git; the slowest package starts first
	go test -count=1 -timeout 15m $(TESTFLAGS) ./test/cluster ./...

check: lint ## lint, then the tests under the race detector
	$(MAKE) test TESTFLAGS=-race

lint: $(LINT)
	go vet -tags interop,soak,capture,bench,deploy,console,demo ./...
	go mod tidy -diff
	$(LINT) run

$(LINT):
	GOBIN=$(CURDIR)/.cache/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv .cache/bin/golangci-lint $@

chaos: chaos-cluster chaos-attached ## both of the next two

chaos-cluster: NODES ?= 3,5
chaos-cluster: ## faults under load on 3 and 5 nodes; takes SEED, DURATION (for each size) and NODES
	go test -count=1 -timeout 0 -v ./test/cluster -run UnderChaos \
		-chaos.seed $(or $(SEED),0) -chaos.duration $(or $(DURATION),5m) -chaos.nodes $(NODES)

chaos-attached: ## SCHEDULES of faults beside simulated brokers, from SEED on, AT_ONCE at a time; WITHOUT leaves steps out
	go test -count=1 -timeout 0 -v ./test/attached -run UnderChaos \
		-chaos.seed $(or $(SEED),0) -chaos.schedules $(or $(SCHEDULES),1000) -chaos.at-once $(or $(AT_ONCE),10) -chaos.without '$(WITHOUT)'

failover: ## time KILLS leader kills, shared by CLUSTERS clusters
	go test -count=1 -timeout 0 -v ./test/cluster -run LeaderKillsLoseNo \
		-failover.kills $(or $(KILLS),1000) -failover.clusters $(or $(CLUSTERS),2)

soak: ## disk use under commits for DURATION
	go test -count=1 -timeout 0 -v -tags soak ./test/cluster -run DiskUseLevelsOff -soak.duration $(or $(DURATION),10m)

interop: ## against real RocketMQ programs; needs Java, Maven and network namespaces
	test/interop/run $(ARGS)

bench: ## Gantry beside a broker, its proxy and etcd; needs what interop does, and etcd
	test/bench/run $(ARGS)

console: build ## lint and type-check the console, and test it in a browser; needs Node.js and Chromium
	test/console/run

alerts: build ## check the alert rules and a scrape; needs promtool
	test/alerts/run

deploy: build ## check the files in deploy/, and start nodes as they say; needs Linux and micromamba
	test/deploy/run

clean:
	rm -rf bin dist
