.PHONY: test-kubernetes

# The kubernetes host, on a real cluster of one node.
test-kubernetes: build
	go test -count=1 -timeout 60m -tags kubernetes -run '^TestKubernetes' -v ./internal/e2e
