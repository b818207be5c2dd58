.PHONY: bench test-vm test-live

# gatekeeper, stripped as a release is, against its peers over a real sshd.
bench:
	go build -trimpath -ldflags="-s -w" -o bin/bench/ ./cmd/... ./bench/relay
	bench/run

# A real Debian guest under QEMU behind each stand-in cloud.
test-vm: build
	go test -count=1 -timeout 60m -tags vm -run '^TestVM' -v ./internal/e2e

# The conformance suite in each cloud whose token is set. Its servers are billed.
test-live: build
	go test -count=1 -timeout 90m -tags live -run '^TestLive' -v ./internal/e2e
