.PHONY: test-cheats bench-tests

# A regular expression for FRAMEWORK/GATE/AGENT, as in: make test-cheats CHEATS=jest/tests
CHEATS ?= .

# Every cheat and honest fix, with the seven real frameworks. It prints the table of docs/tests.md. Needs root.
test-cheats: build
	GATEKEEPER_TEST_CHEATS='$(CHEATS)' go test -count=1 -timeout 1h -v -run '^TestCheats$$' ./internal/e2e

# What a tests block costs beside a check, and a report of 100,000 tests. Needs root and GNU time.
bench-tests: build
	go test -run '^$$' -bench '^Benchmark(TestsBlock|ManyTests)$$' -benchtime 1x -timeout 1h ./internal/e2e
