.PHONY: test-containers

# Compose and Testcontainers in rooms, with podman and with docker.io, and the crash matrix of a room. Needs root and micromamba.
test-containers: build
	go test -count=1 -timeout 1h -tags containers -v -run '^TestContainers' ./internal/e2e
