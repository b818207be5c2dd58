.PHONY: test-reconnect

RECONNECT_RUNS ?= 100
RECONNECT_SEED ?= 1

# A gate whose connection is dropped or stalled at a random moment, on ssh, a cloud and docker. Needs root.
test-reconnect: build
	RECONNECT_RUNS=$(RECONNECT_RUNS) RECONNECT_SEED=$(RECONNECT_SEED) go test -count=1 -timeout 1h -parallel 5 -v -run '^TestReconnectAtRandomMoments$$' ./internal/e2e
