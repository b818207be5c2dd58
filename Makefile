# Both programs are static, because either may be sent to a host as its runner.
export CGO_ENABLED := 0

.PHONY: build quickstart test lint

build:
	go build -o bin/ ./cmd/...

# A runner that is given nothing to do shows whether this user can make rooms.
quickstart: build
	@if [ "$$(uname)" != Linux ]; then \
		echo "This is not Linux, so the gate runs in Docker."; \
		bin/gatekeeper apply examples/quickstart --host docker.debian; \
	elif bin/gatekeeper __runner --view </dev/null; then \
		bin/gatekeeper apply examples/quickstart; \
	else \
		echo "gatekeeper cannot run without root here, so this uses --sudo."; \
		{ sudo -n true 2>/dev/null || sudo -v; } && bin/gatekeeper apply examples/quickstart --sudo; \
	fi

# go vet is left to lint.
test: build
	go test -vet=off -count=1 -timeout 18m ./...

# golangci-lint includes go vet, so only macOS needs a vet of its own.
# That compiles everything again, which is quicker without optimising.
lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "gofmt: $$unformatted"; exit 1; }
	GOOS=linux golangci-lint run
	GOOS=darwin GOARCH=arm64 go vet -gcflags='all=-N -l -dwarf=false' ./...

# The slow tiers, the benchmarks and the release.
-include mk/*.mk
