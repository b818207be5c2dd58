.PHONY: dist test-install test-dockerd

# Archives, .debs and checksums in dist/. VERSION=1.2.3 overrides the version in the source.
dist:
	VERSION='$(VERSION)' bash mk/dist.sh

# Installs the release each way, as an ordinary user in a private view. Needs root.
test-install: dist
	go test -count=1 -timeout 30m -tags install -v -run TestInstall ./internal/release

# The docker host's tests, against Debian's docker.io in place of podman.
test-dockerd: build
	GATEKEEPER_ENGINE=dockerd go test -count=1 -timeout 18m -run 'TestEngine|Docker' ./internal/provider/docker ./internal/e2e
