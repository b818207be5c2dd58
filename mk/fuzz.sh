#!/usr/bin/env bash
# Runs every fuzz target in the given packages for FUZZTIME each. It goes on
# after a target fails, and names those that failed at the end.
set -euo pipefail
cd "$(dirname "$0")/.."

# go test prints the names in a package, and then "ok" and the package.
listing=$(go test -list '^Fuzz' "$@") || { echo "$listing" >&2; exit 1; }
targets=$(awk '/^Fuzz/ { names[n++] = $1 } $1 == "ok" { for (i = 0; i < n; i++) print $2, names[i]; n = 0 }' <<<"$listing")
if [[ -z $targets ]]; then
	echo "error: there is no fuzz target in $*" >&2
	exit 1
fi

failed=
while read -r package name; do
	echo "== $package $name"
	# FUZZ_FLAGS is split into words on purpose.
	go test -run '^$' -fuzz "^$name\$" -fuzztime "$FUZZTIME" $FUZZ_FLAGS "$package" </dev/null || failed+=" $package:$name"
done <<<"$targets"
if [[ -n $failed ]]; then
	echo "error: these targets failed:$failed" >&2
	exit 1
fi
