LINT_VERSION := 2.12.2
SOAK_DURATION ?= 10m
FUZZTIME ?= 2m
MODULES := . integration bench

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/klink
LINT_DIR := $(CACHE)/golangci-lint-$(LINT_VERSION)/bin

# $(call each,COMMAND) runs COMMAND in each module, and stops at the first failure.
each = for module in $(MODULES); do echo "== $$module: $(1)"; (cd $$module && $(1)) || exit; done

.PHONY: test build lint lint-tool cross compose unit integration bench soak fuzz

# Every check. Steps note what they skip in a file, so that it can be the last thing printed.
test:
	@KLINK_SKIP_LOG=$$(mktemp) && export KLINK_SKIP_LOG && trap 'rm -f "$$KLINK_SKIP_LOG"' EXIT && \
	$(MAKE) --no-print-directory build lint compose unit && \
	$(MAKE) --no-print-directory --jobs=2 cross integration && \
	if [ -s "$$KLINK_SKIP_LOG" ]; then \
		printf '\n******** PASSED, BUT NOT EVERYTHING RAN ********\n'; \
		cat "$$KLINK_SKIP_LOG"; \
		printf '******** docs/testing.md says what to install ********\n'; \
	else \
		printf '\nAll checks passed.\n'; \
	fi

build:
	@$(call each,go build -o /dev/null ./...)

lint: export PATH := $(LINT_DIR):$(PATH)
lint: lint-tool
	@$(call each,golangci-lint run ./...)

# conda-forge's build takes seconds to install, and one from source takes minutes.
lint-tool:
	@if [ -x "$(LINT_DIR)/golangci-lint" ]; then exit; fi; \
	echo "== installing golangci-lint $(LINT_VERSION), once, into $(LINT_DIR)"; \
	if command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes --prefix "$(LINT_DIR:/bin=)" --channel conda-forge golangci-lint=$(LINT_VERSION); \
	else \
		GOBIN="$(LINT_DIR)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); \
	fi

# This uses the time in which the broker's tests wait. Nothing is run, so nothing is optimised.
# go vet, unlike go build, also type-checks the tests.
cross: export GOFLAGS += '-gcflags=all=-N -l -dwarf=false'
cross:
	GOOS=darwin nice -n 19 go build ./...
	GOOS=freebsd nice -n 19 go build ./...
	GOOS=windows nice -n 19 go vet ./...

compose:
	@sh scripts/check-compose.sh

# The linter has run go vet's checks. The slowest package starts first.
unit:
	go test -race -vet=off ./selector ./...
	cd bench && go test -race -vet=off ./...

# Go's test cache cannot see a broker, so it would replay a run that skipped.
integration:
	cd integration && go test -race -vet=off -count=1 ./...

bench:
	cd bench && go run .

# Three real brokers, restarted, killed and paused in turn under traffic. It needs a local Java, and Maven.
soak:
	cd integration && go test -race -count=1 -timeout 0 -v ./soak -duration $(SOAK_DURATION)

# Each fuzz target in turn. `make unit` runs their seeds.
fuzz:
	@FUZZTIME=$(FUZZTIME) sh scripts/fuzz.sh
