.PHONY: bench-scale

SCALE_RUNS ?= 5

# A trivial agent gate on trees of up to 100,000 files. Needs root and GNU time.
bench-scale: build
	go test -run '^$$' -bench '^BenchmarkScale$$' -benchtime $(SCALE_RUNS)x -timeout 1h ./internal/e2e
