# Needs only Go and make. docs/contributing.md describes each target.

MODULES := . bench sandbox

ifeq ($(shell uname -s),Darwin)
CACHE := $(HOME)/Library/Caches/garboard
else
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/garboard
endif

LINT_VERSION := v2.15.0
LINT := $(CACHE)/golangci-lint-$(LINT_VERSION)/golangci-lint

# Without this, an exported DIR or ARGS would be taken for an argument.
DIR :=
ARGS :=
VERSION :=
TARGETS :=
KUBERNETES := 1.24.3 1.29.4 1.34.3

# The packages that have tests. Those that import test/sandbox or test/node need a server, and no others can start one.
TESTED = go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}} {{.TestImports}} {{.XTestImports}}{{end}}' ./...
UNIT_TESTS = $(shell $(TESTED) | grep -v -e /test/sandbox -e /test/node | cut -d' ' -f1)
SERVER_TESTS = $(shell $(TESTED) | grep -e /test/sandbox -e /test/node | cut -d' ' -f1)

COVERAGE := $(CURDIR)/bin/coverage

.PHONY: build dist test test-unit test-server coverage test-faults test-releases test-race test-versions test-openstack test-node lint tidy demo demo-fleet demo-node bench sandbox control-plane

build:
	go build -o bin/garboard ./cmd/garboard

dist:
	go run ./hack/dist $(if $(VERSION),-version "$(VERSION)") $(if $(TARGETS),-targets "$(TARGETS)")

test: control-plane
	go test -timeout 20m $(ARGS) ./...
	go -C bench test $(ARGS) ./...

# Each package is measured by its own tests. hack/coverage lists the code that must reach the floor.
test-unit:
	@mkdir -p "$(COVERAGE)"
	@go test -coverprofile="$(COVERAGE)/unit.txt" $(ARGS) $(UNIT_TESTS)
	@go -C bench test $(ARGS) ./...
	@go run ./hack/coverage -floor 85 "$(COVERAGE)/unit.txt"

# The rest of `make test`.
test-server: control-plane
	go test -timeout 20m $(ARGS) $(SERVER_TESTS)

# ARGS is for test/e2e alone. A run of the program that a test kills leaves no data, so the figures are a little low.
coverage: control-plane
	@$(MAKE) --no-print-directory test-unit ARGS=
	@rm -rf "$(COVERAGE)/e2e" && mkdir "$(COVERAGE)/e2e"
	GARBOARD_COVERDIR="$(COVERAGE)/e2e" go test -count=1 -timeout 40m $(ARGS) ./test/e2e
	@go tool covdata textfmt -i="$(COVERAGE)/e2e" -o="$(COVERAGE)/e2e.txt"
	@go run ./hack/coverage "$(COVERAGE)/unit.txt" "$(COVERAGE)/e2e.txt"

# `make test` runs a few rounds of the same tests. Unbounded, shrinking one input would use up the fuzzing time.
test-faults: control-plane
	GARBOARD_ALL_FAULTS=1 go test -count=1 -timeout 40m -run 'TestFault|TestImport' $(ARGS) ./test/e2e
	GARBOARD_ALL_FAULTS=1 go test -count=1 -timeout 40m -run RandomHistories ./internal/rollout
	for package in manifest facts variables sops report config inventory fetch lock importer; do go test -run '^$$' -fuzz . -fuzztime 30s -fuzzminimizetime 20x ./internal/$$package || exit; done

test-releases: control-plane
	GARBOARD_ALL_FAULTS=1 go test -count=1 -timeout 60m -run 'TestHooksMatchHelm|TestFaultKilledRelease|TestRealCharts' $(ARGS) ./test/e2e

# GOFLAGS reaches the builds that tests make.
test-race: control-plane
	GOFLAGS=-race go test -count=1 -timeout 60m $(ARGS) ./...

# The sandbox's own version is `make test`'s. Needs micromamba. With conda-forge's old etcd, a streamed list never ends.
test-versions: $(KUBERNETES:%=$(CACHE)/control-plane-%/.installed)
	built=$$(go run ./hack/sandbox -build-only) && for v in $(KUBERNETES); do ln -sf "$$built/etcd" $(CACHE)/control-plane-$$v/bin/etcd && \
	KUBEBUILDER_ASSETS=$(CACHE)/control-plane-$$v/bin go test -count=1 -timeout 40m $(ARGS) ./test/e2e || exit; done

# The tests use kubectl to play other people, in YAML that an old one takes for JSON.
$(CACHE)/control-plane-%/.installed:
	rm -rf $(@D)
	micromamba create -q -y -p $(@D) -c conda-forge kubernetes-server=$* kubernetes-client=1.34.3
	touch $@

# Pages of two make every listing meet Octavia's "next" link. A failed run keeps the lab's logs.
test-openstack: control-plane
	@lab=$$(mktemp -d) && trap 'hack/octavia-lab.sh down "$$lab"' EXIT && trap 'exit 1' INT TERM && \
	echo "The lab is in $$lab." && OCTAVIA_LAB_PAGE_SIZE=2 hack/octavia-lab.sh up "$$lab" && \
	GARBOARD_OPENSTACK_LAB="$$lab" go test -count=1 -timeout 20m $(ARGS) ./test/openstack && \
	hack/octavia-lab.sh down "$$lab" && rm -rf "$$lab"

# The tests mostly wait for pods, so more run at once than there are cores. A failed run keeps the node's logs.
test-node:
	@lab=$$(mktemp -d /tmp/garboard-node.XXXXXX) && trap 'hack/node-lab.sh down "$$lab"' EXIT && trap 'exit 1' INT TERM && \
	echo "The node is in $$lab." && hack/node-lab.sh up "$$lab" && \
	GARBOARD_NODE_LAB="$$lab" go test -count=1 -timeout 30m -parallel 8 $(ARGS) ./test/onnode && \
	hack/node-lab.sh down "$$lab" && rm -rf "$$lab"

lint: $(LINT)
	for m in $(MODULES); do (cd $$m && go vet ./... && $(LINT) run) || exit; done

tidy:
	for m in $(MODULES); do go -C $$m mod tidy $(ARGS) || exit; done

demo: build
	@go run ./hack/demo $(if $(DIR),"$(DIR)")

demo-fleet: build
	@go run ./hack/demofleet

demo-node: build
	@hack/demo-node.sh

bench: build
	go -C bench build -o ../bin/flux ./flux
	@go -C bench run . $(ARGS)

sandbox: build
	@go build -o bin/sandbox ./hack/sandbox
	@bin/sandbox $(ARGS)

# A step of its own, so that a cold build counts against no test's timeout.
control-plane:
	@go run ./hack/sandbox -build-only >/dev/null

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
