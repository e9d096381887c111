VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -X github.com/gantrymq/gantry/internal/version.version=$(VERSION)
LINT_VERSION := v2.15.0
LINT := .cache/bin/golangci-lint-$(LINT_VERSION)

.PHONY: build run consumer test check lint chaos failover soak interop bench console alerts clean

build: ## bin/gantry-node and bin/gantryctl
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/gantry-node ./cmd/node
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/gantryctl ./cmd/gantryctl

run: build ## three nodes on loopback, until Ctrl-C
	@exec bin/gantryctl local $(ARGS)

consumer: ## a real RocketMQ consumer of topic orders in group billing
	@go build -o bin/consumer ./test/consumer
	@exec bin/consumer $(ARGS)

test: ## every test that needs only Go; the slowest package starts first
	go test -count=1 -timeout 15m $(TESTFLAGS) ./test/cluster ./...

check: lint ## lint, then the tests under the race detector
	$(MAKE) test TESTFLAGS=-race

lint: $(LINT)
	go vet -tags interop,soak,capture,bench ./...
	go mod tidy -diff
	$(LINT) run

$(LINT):
	GOBIN=$(CURDIR)/.cache/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv .cache/bin/golangci-lint $@

chaos: NODES ?= 3,5
chaos: ## faults under load on 3 and 5 nodes; takes SEED, DURATION (for each size) and NODES
	go test -count=1 -timeout 0 -v ./test/cluster -run UnderChaos \
		-chaos.seed $(or $(SEED),0) -chaos.duration $(or $(DURATION),5m) -chaos.nodes $(NODES)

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

clean:
	rm -rf bin
