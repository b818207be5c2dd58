#!/usr/bin/env bash
# Builds the release in dist/. One commit and one Go version give the same
# bytes, in any folder, for any user, at any time. Needs GNU tar and dpkg-deb.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

version=${VERSION:-$(sed -n 's/^var version = "\(.*\)"$/\1/p' cmd/gatekeeper/*.go)}
version=${version#v}
if [[ ! $version =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]]; then
	echo "error: VERSION is \"$version\": want one such as 1.2.3 or 1.2.3-rc.1" >&2
	exit 2
fi
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
export SOURCE_DATE_EPOCH LC_ALL=C TZ=UTC CGO_ENABLED=0 GOFLAGS=-mod=readonly GOAMD64=v1 GOARM64=v8.0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/dist" "$work/docs"
platforms=(linux-amd64 linux-arm64 darwin-amd64 darwin-arm64)

for platform in "${platforms[@]}"; do
	echo "building $platform"
	GOOS=${platform%-*} GOARCH=${platform#*-} go build -trimpath -buildvcs=false \
		-ldflags "-s -w -X main.version=$version" -o "$work/gatekeeper-$platform" ./cmd/gatekeeper
done
for arch in amd64 arm64; do
	echo "building the runner for linux-$arch"
	GOOS=linux GOARCH=$arch go build -trimpath -buildvcs=false \
		-ldflags "-s -w" -o "$work/gatekeeper-runner-linux-$arch" ./cmd/gatekeeper-runner
done

git ls-files -z README.md 'LICENSE*' docs | xargs -0 cp --parents --no-preserve=mode -t "$work/docs"

# The licences of the modules that are linked in ask to travel with the binary.
for os in linux darwin; do
	GOOS=$os go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/gatekeeper
done | sort -u | while read -r module release dir; do
	printf '\n==== %s %s\n\n' "$module" "$release"
	find "$dir" -maxdepth 1 -type f -iregex '.*/\(licen[cs]e\|copying\|notice\)[^/]*' -print0 | sort -z | xargs -0r cat
done >"$work/docs/THIRD-PARTY.txt"

date_files() { find "$1" -exec touch -h -d "@$SOURCE_DATE_EPOCH" {} +; }

archive() {
	local name=gatekeeper-$version-$1
	cp -R "$work/docs" "$work/$name"
	ln "$work/gatekeeper-$1" "$work/$name/gatekeeper"
	ln "$work"/gatekeeper-runner-linux-{amd64,arm64} "$work/$name"
	date_files "$work/$name"
	tar -C "$work" --format=ustar --sort=name --owner=0 --group=0 --numeric-owner -c "$name" |
		gzip -n >"$work/dist/$name.tar.gz"
}

deb() {
	local arch=$1 root=$work/deb-$1 native
	local debian_version=${version/-/\~} # so that 1.0.0~rc.1 sorts before 1.0.0
	native=$work/gatekeeper-$(go env GOHOSTOS)-$(go env GOHOSTARCH)
	mkdir -p "$root"/{DEBIAN,usr/{bin,lib/gatekeeper,share/{doc,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}}}
	ln "$work"/gatekeeper-runner-linux-{amd64,arm64} "$root/usr/lib/gatekeeper"
	ln "$work/gatekeeper-linux-$arch" "$root/usr/bin/gatekeeper"
	cp -R "$work/docs" "$root/usr/share/doc/gatekeeper"
	"$native" completion bash >"$root/usr/share/bash-completion/completions/gatekeeper"
	"$native" completion zsh >"$root/usr/share/zsh/vendor-completions/_gatekeeper"
	"$native" completion fish >"$root/usr/share/fish/vendor_completions.d/gatekeeper.fish"
	cat >"$root/DEBIAN/control" <<-END
		Package: gatekeeper
		Version: $debian_version
		Architecture: $arch
		Maintainer: the gatekeeper project
		Installed-Size: $(($(find "$root/usr" -type f -exec cat {} + | wc -c) / 1024))
		Depends: git, passwd
		Recommends: ca-certificates, openssh-client, uidmap
		Section: devel
		Priority: optional
		Description: prove that a change works on a machine that is not yours
		 Runs a coding agent, or an existing patch, as a throwaway user on a throwaway
		 host, checks the change on a clean clone, and tears everything down.
	END
	date_files "$root"
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$work/dist/gatekeeper_${debian_version}_$arch.deb" >/dev/null
}

for platform in "${platforms[@]}"; do archive "$platform"; done
deb amd64
deb arm64
(cd "$work/dist" && sha256sum gatekeeper* >SHA256SUMS)
rm -rf dist
mv "$work/dist" dist
cat dist/SHA256SUMS
