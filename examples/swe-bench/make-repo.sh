#!/bin/sh
# Makes the repository that the tasks are about. Its one commit is the same on
# every machine, because the tasks name it by its id.
set -eu
cd "$(dirname "$0")"
mkdir -p repos/example/words
cp -R project/. repos/example/words
cd repos/example/words
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_DATE="2026-01-01T00:00:00Z" GIT_COMMITTER_DATE="2026-01-01T00:00:00Z"
git init -q -b main --object-format=sha1
git add words.py tests/test_words.py
git -c user.name=example -c user.email=example@example.com commit -q -m "Add slug and shorten"
