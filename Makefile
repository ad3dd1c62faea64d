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
# -vet=off, because the linter runs go vet's checks. atexit_sleep_ms=0, because by default every process with the race
# detector sleeps for a second as it exits.
RACE_TEST := $(ROOMY) go test -exec 'env GOGC=100 GORACE=atexit_sleep_ms=0' -race -vet=off
# Wine has no bash and no OpenSSL, so the tests that need them may be skipped there, in CI too.
WINE_TEST := CI=false GOOS=windows CGO_ENABLED=0 go test -overlay "$$KLINK_WINE_OVERLAY" -exec wine -vet=off -count=1 -short
# The release tests have no concurrency, so they run without -race and reuse what `build` compiled. -count=1, because
# Go's test cache does not track the files that they read.
RELEASE_TEST := cd integration && $(ROOMY) go test -vet=off -count=1 ./release
BROKER_PACKAGES := $$(go list ./... | grep -Ev '/(release|hostile|older|wine|keycloak)$$')

# $(call each,COMMAND) runs COMMAND in each module, and stops at the first failure.
each = for module in $(MODULES); do echo "== $$module: $(1)"; (cd $$module && $(1)) || exit; done

# $(call install,PROGRAM,VERSION,GO_PACKAGE) installs a program as the target. It prefers conda-forge's build, which
# takes seconds, to a build from source, which takes minutes.
install = echo "== installing $(1) $(2), once, into $(@D)"; \
	if command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes --prefix "$(@D:/bin=)" --channel conda-forge $(1)=$(2); \
	else \
		GOBIN="$(@D)" go install $(3)@v$(2); \
	fi

# $(call summarize,COMMAND) runs COMMAND, and then prints what was skipped. Steps append that to $KLINK_SKIP_LOG.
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

# If Maven is installed, the first part uses the JVM launcher. `docker` then covers the other launcher.
test-all:
	@$(call summarize,KLINK_LAUNCHER=$$(command -v mvn >/dev/null && echo jvm) $(MAKE) --jobs=1 checks long keycloak wine && $(MAKE) docker)

# The tests against a broker come last, and only `meanwhile` runs beside them.
checks:
	@$(MAKE) --jobs=2 build tools
	@$(MAKE) --jobs=2 compose workflow release hostile
	@$(MAKE) unit
	@$(MAKE) --jobs=2 meanwhile integration

build:
	@$(call each,$(ROOMY) go build -o /dev/null ./...)

# The tools are installed one at a time, because two runs of micromamba would share its cache.
tools:
	@$(MAKE) --silent $(LINT) && $(MAKE) --silent $(ACTIONLINT)

$(LINT):
	@$(call install,golangci-lint,$(LINT_VERSION),github.com/golangci/golangci-lint/v2/cmd/golangci-lint)

$(ACTIONLINT):
	@$(call install,actionlint,$(ACTIONLINT_VERSION),github.com/rhysd/actionlint/cmd/actionlint)

# This runs at the lowest priority, because the broker tests have short sessions and fail on a busy machine.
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

# The slowest package starts first. -p 3 lets a third package use the CPU while two others wait.
# The first line runs without the race detector. The detector empties sync.Pools at random, which would spoil the
# allocation counts, and it makes the ACutAt tests six times slower.
unit:
	$(ROOMY) go test -vet=off -run 'Allocations|ACutAt' ./selector
	$(RACE_TEST) -p 3 -skip ACutAt ./selector ./...

release:
	$(RELEASE_TEST) -skip 'OtherSystems|ANewcomer'
	@bash scripts/check-completion.sh

# -count=1, because Go's test cache does not track the server that these tests build.
hostile:
	cd integration && $(RACE_TEST) -count=1 ./hostile

# -count=1, because Go's test cache would replay a run that was skipped for lack of a broker.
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
	cd integration && $(RACE_TEST) -count=1 -timeout 30m ./proxy -full
	cd integration && go test -count=1 -timeout 30m ./hostile -full -parallel 1

# Tokens from a real identity provider. The first run downloads 176 MB.
keycloak:
	cd integration && $(RACE_TEST) -count=1 -timeout 20m ./keycloak

# The Windows build: the short tests, then the demo and a probe of the real broker.
wine:
	@bash scripts/with-wine.sh $(MAKE) under-wine

# -count=1, because Go's test cache tracks neither Wine nor the binary that the last tests build.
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

# QUICK=1 measures only the CPU table. BENCH_FLAGS=-h lists the other options.
# The broker runs on a local JVM, because Docker's port proxy would distort the measurements.
bench:
	cd bench && KLINK_LAUNCHER=jvm go run . $(if $(filter-out 0,$(QUICK)),-sections cpu) $(BENCH_FLAGS)

# Draws the CPU table of the last `make bench`.
bench-chart:
	cd bench && go run ./chart out/results.json ../docs/performance.svg

# Restarts, kills and pauses three real brokers, one at a time, under traffic. It needs a local Java and Maven.
soak:
	cd integration && go test -race -count=1 -timeout 0 -v ./soak -duration $(SOAK_DURATION)

# Runs the fuzz targets one after another. `make unit` runs only their seed inputs.
fuzz:
	@FUZZTIME=$(FUZZTIME) sh scripts/fuzz.sh
