# One static binary: it is also the runner that is sent to hosts.
export CGO_ENABLED := 0

.PHONY: build test lint

build:
	go build -o bin/gatekeeper ./cmd/gatekeeper

test: build
	go test -count=1 -timeout 18m ./...

lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "gofmt: $$unformatted"; exit 1; }
	golangci-lint run
	GOOS=linux go vet ./...
	GOOS=darwin GOARCH=arm64 go vet ./...

# The slow tiers, the benchmarks and the release.
-include mk/*.mk
