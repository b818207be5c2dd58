.PHONY: test-agents bench-broker

# All four real agents against the scripted model; make test runs two.
test-agents: build
	GATEKEEPER_TEST_AGENTS=all go test -count=1 -timeout 40m -run '^TestAgent(Takes|On|Examples|IsStopped|With)' ./internal/e2e

bench-broker:
	go test -run '^$$' -bench . -benchtime 2s ./internal/broker
