.PHONY: test-race fuzz

# The packages with concurrency. The race detector compiles every dependency
# again, so those whose tests import a cloud's SDK or a browser are left out.
RACE_PACKAGES ?= ./internal/broker ./internal/trace ./internal/memo ./internal/event ./internal/lifecycle/... \
	./internal/runner ./internal/runner/wire ./internal/runner/resume ./internal/runner/egress

# Needs a C compiler. -short leaves out slow tests that have no concurrency.
test-race:
	CGO_ENABLED=1 go test -race -vet=off -short -count=1 -timeout 10m $(RACE_PACKAGES)

FUZZTIME ?= 1m
FUZZ_PACKAGES ?= ./...

# Every fuzz target, one after another. FUZZ_FLAGS goes to go test, as in: make fuzz FUZZ_FLAGS='-parallel 1'
fuzz:
	FUZZTIME='$(FUZZTIME)' FUZZ_FLAGS='$(FUZZ_FLAGS)' bash mk/fuzz.sh $(FUZZ_PACKAGES)
