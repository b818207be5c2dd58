.PHONY: bench-history

# The CPU time and memory of history, from 2,500 to 20,000 receipts. Needs root, GNU time and 1 GB of disk.
bench-history: build
	go test -run '^$$' -bench '^BenchmarkHistory$$' -benchtime 3x -timeout 30m ./internal/e2e
