.PHONY: bench-scale bench-shared

SCALE_RUNS ?= 5

# A trivial agent gate on trees of up to 100,000 files. Needs root and GNU time.
bench-scale: build
	go test -run '^$$' -bench '^BenchmarkScale$$' -benchtime $(SCALE_RUNS)x -timeout 1h ./internal/e2e

# Twenty gates that each wait 2 s, on one shared host. Needs root.
bench-shared: build
	go test -run '^$$' -bench '^BenchmarkSharedHost$$' -benchtime 5x ./internal/e2e
