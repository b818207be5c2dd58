.PHONY: soak test-fleet

SOAK_RUNS ?= 1100
SOAK_SEED ?= 1

# The crash matrix in full: every fault at every point, on both stand-in clouds. Needs root.
soak: build
	SOAK_RUNS=$(SOAK_RUNS) SOAK_SEED=$(SOAK_SEED) go test -count=1 -timeout 3h -v -run '^(TestCrashMatrix|TestSoak)' ./internal/e2e

# 200 gates at --parallelism 50 on each stand-in cloud. Needs root.
test-fleet: build
	FLEET_GATES=200 go test -count=1 -timeout 1h -v -run '^TestFleet' ./internal/e2e
