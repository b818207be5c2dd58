.PHONY: bench test-vm test-live

# gatekeeper against its peers over a real sshd.
bench: build
	go build -o bin/bench-relay ./bench/relay
	bench/run

# A real Debian guest under QEMU behind each stand-in cloud.
test-vm: build
	go test -count=1 -timeout 60m -tags vm -run '^TestVM' -v ./internal/e2e

# The conformance suite in each cloud whose token is set. Its servers are billed.
test-live: build
	go test -count=1 -timeout 90m -tags live -run '^TestLive' -v ./internal/e2e
