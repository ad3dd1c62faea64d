LINT_VERSION := 2.12.2
ACTIONLINT_VERSION := 1.7.12
SOAK_DURATION ?= 10m
FUZZTIME ?= 2m
MODULES := . integration bench
PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64
DIST := dist

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/klink
LINT := $(CACHE)/golangci-lint-$(LINT_VERSION)/bin/golangci-lint
ACTIONLINT := $(CACHE)/actionlint-$(ACTIONLINT_VERSION)/bin/actionlint

# The compiler and the linter need a quarter less CPU when they collect garbage less often. Tests keep the default.
ROOMY := GOGC=400
# The linter runs go vet's checks. By default every process with the race detector sleeps a second as it ends.
RACE_TEST := $(ROOMY) go test -exec 'env GOGC=100 GORACE=atexit_sleep_ms=0' -race -vet=off
WINE_TEST := GOOS=windows CGO_ENABLED=0 go test -overlay "$$KLINK_WINE_OVERLAY" -exec wine -vet=off -count=1 -short
# These have no races to find, and so reuse what `build` compiled. Go's test cache cannot see what they read.
RELEASE_TEST := cd integration && $(ROOMY) go test -vet=off -count=1 ./release
BROKER_PACKAGES := $$(go list ./... | grep -Ev '/(release|hostile|older|wine|keycloak)$$')

# $(call each,COMMAND) runs COMMAND in each module, and stops at the first failure.
each = for module in $(MODULES); do echo "== $$module: $(1)"; (cd $$module && $(1)) || exit; done

# $(call install,PROGRAM,VERSION,GO_PACKAGE) makes the target. conda-forge's build takes seconds, and one from source minutes.
install = echo "== installing $(1) $(2), once, into $(@D)"; \
	if command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes --prefix "$(@D:/bin=)" --channel conda-forge $(1)=$(2); \
	else \
		GOBIN="$(@D)" go install $(3)@v$(2); \
	fi

# $(call summarize,COMMAND) runs COMMAND. Steps note what they skip in a file, so that it can be the last thing printed.
summarize = KLINK_SKIP_LOG=$$(mktemp) && export KLINK_SKIP_LOG && trap 'rm -f "$$KLINK_SKIP_LOG"' EXIT && $(1) && \
	if [ -s "$$KLINK_SKIP_LOG" ]; then \
		printf '\n******** PASSED, BUT NOT EVERYTHING RAN ********\n'; \
		cat "$$KLINK_SKIP_LOG"; \
		printf '******** CONTRIBUTING.md says what to install ********\n'; \
	else \
		printf '\nAll checks passed.\n'; \
	fi

MAKEFLAGS += --no-print-directory

.PHONY: quick test test-all checks build tools lint cross meanwhile compose workflow unit release hostile integration \
	long keycloak wine under-wine docker api dist bench bench-chart soak fuzz

# The loop for everyday work: no broker and no JVM. The slowest package starts first, as in `unit`.
quick:
	go test -short -p 3 ./selector ./...

test:
	@$(call summarize,$(MAKE) checks)

# With Maven, the first part uses the JVM launcher, so that both launchers are run.
test-all:
	@$(call summarize,KLINK_LAUNCHER=$$(command -v mvn >/dev/null && echo jvm) $(MAKE) --jobs=1 checks long keycloak wine && $(MAKE) docker)

# The broker's tests come last and share the machine only with `meanwhile`.
checks:
	@$(MAKE) --jobs=2 build tools
	@$(MAKE) --jobs=2 compose workflow release hostile
	@$(MAKE) unit
	@$(MAKE) --jobs=2 meanwhile integration

build:
	@$(call each,$(ROOMY) go build -o /dev/null ./...)

# In turn, since two runs of micromamba would share its cache.
tools:
	@$(MAKE) --silent $(LINT) && $(MAKE) --silent $(ACTIONLINT)

$(LINT):
	@$(call install,golangci-lint,$(LINT_VERSION),github.com/golangci/golangci-lint/v2/cmd/golangci-lint)

$(ACTIONLINT):
	@$(call install,actionlint,$(ACTIONLINT_VERSION),github.com/rhysd/actionlint/cmd/actionlint)

# This uses only the time in which the broker's tests wait, since their short sessions do not survive a busy machine.
meanwhile:
	@nice -n 19 $(MAKE) lint && nice -n 19 $(MAKE) cross

lint: $(LINT)
	@$(call each,$(ROOMY) $(LINT) run ./...)

cross:
	$(RELEASE_TEST) -run OtherSystems

compose:
	@sh scripts/check-compose.sh

workflow: $(ACTIONLINT)
	$(ACTIONLINT) .github/workflows/*.yml

# The slowest package starts first, and a third one uses the time in which two wait.
# The race detector empties pools at random, so allocations are counted without it. It also slows the cuts sixfold.
unit:
	$(ROOMY) go test -vet=off -run 'Allocations|ACutAt' ./selector
	$(RACE_TEST) -p 3 -skip ACutAt ./selector ./...

release:
	$(RELEASE_TEST) -skip 'OtherSystems|ANewcomer'
	@bash scripts/check-completion.sh

# Go's test cache cannot see the server that these build.
hostile:
	cd integration && $(RACE_TEST) -count=1 ./hostile

# Go's test cache cannot see a broker, so it would replay a run that skipped.
integration:
	cd integration && $(RACE_TEST) -count=1 $(BROKER_PACKAGES)

# The runs that are too long for `make test`.
long:
	$(RACE_TEST) ./selector -run 'Simulation|ACutAt' -sim.seeds 2500
	$(RACE_TEST) ./rpc -run Simulation -sim.seeds 200
	$(RELEASE_TEST) -run ANewcomer
	cd bench && $(RACE_TEST) -count=1 ./...
	cd integration && $(RACE_TEST) -count=1 ./clients -run ThroughRenewals -sessions 10
	cd integration && $(RACE_TEST) -count=1 ./older
	cd integration && go test -count=1 -timeout 30m ./hostile -full -parallel 1

# Tokens from a real identity provider. The first run downloads 176 MB.
keycloak:
	cd integration && $(RACE_TEST) -count=1 -timeout 20m ./keycloak

# The Windows build: the short tests, then the demo and a probe of the real broker.
wine:
	@bash scripts/with-wine.sh $(MAKE) under-wine

# Go's test cache cannot see Wine, nor the binary that the last tests build.
under-wine:
	$(WINE_TEST) -p 3 ./selector ./...
	cd integration && go test -vet=off -count=1 ./wine

# The broker's tests again, with Kafka in Docker.
docker:
	cd integration && bash ../scripts/with-docker.sh env $(RACE_TEST) -count=1 $(BROKER_PACKAGES)

api:
	$(RELEASE_TEST) -run TheAPIIsAsRecorded -rewrite-api

dist:
	rm -rf "$(DIST)"
	for platform in $(PLATFORMS); do \
		export GOOS=$${platform%-*} GOARCH=$${platform#*-} CGO_ENABLED=0 $(ROOMY); \
		go build -buildvcs=auto -trimpath -ldflags=-s -o "$(DIST)/klink-$$platform$$(go env GOEXE)" ./cmd/klink || exit; \
	done
	cd "$(DIST)" && $$(command -v sha256sum || echo shasum -a 256) klink-* >SHA256SUMS

# QUICK=1 measures the CPU table alone. BENCH_FLAGS=-h lists what else can be chosen.
# Docker's port proxy would be measured with the clients.
bench:
	cd bench && KLINK_LAUNCHER=jvm go run . $(if $(filter-out 0,$(QUICK)),-sections cpu) $(BENCH_FLAGS)

# Draws the CPU table of the last `make bench`.
bench-chart:
	cd bench && go run ./chart out/results.json ../docs/performance.svg

# Three real brokers, restarted, killed and paused in turn under traffic. It needs a local Java, and Maven.
soak:
	cd integration && go test -race -count=1 -timeout 0 -v ./soak -duration $(SOAK_DURATION)

# Each fuzz target in turn. `make unit` runs their seeds.
fuzz:
	@FUZZTIME=$(FUZZTIME) sh scripts/fuzz.sh
