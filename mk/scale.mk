.PHONY: bench-scale bench-shared bench-cache

SCALE_RUNS ?= 5

# A trivial agent gate on trees of up to 100,000 files. Needs root and GNU time.
bench-scale: build
	go test -run '^$$' -bench '^BenchmarkScale$$' -benchtime $(SCALE_RUNS)x -timeout 1h ./internal/e2e

# Twenty gates that each wait 2 s, on one shared host. Needs root.
bench-shared: build
	go test -run '^$$' -bench '^BenchmarkSharedHost$$' -benchtime 5x ./internal/e2e

# The CPU time of a fix in a Go and a Node project, by hand and by a gate with a cache. Needs root and npm's registry.
bench-cache: build
	go test -run '^$$' -bench '^BenchmarkCache$$' -benchtime 3x -timeout 1h ./internal/e2e
