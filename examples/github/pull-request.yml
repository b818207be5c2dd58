# Proves each pull request with the gates of its base branch, which it cannot
# rewrite. Copy it to .github/workflows/, make it a required check, and replace
# OWNER and COMMIT below. If your copy of gatekeeper is private, set the secret
# GATEKEEPER_READ_TOKEN to a token that can read it.
name: pull request

on:
  pull_request:
    types: [opened, reopened, synchronize, edited]

permissions:
  contents: read

jobs:
  gates:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      # The pull request as merged. Its first parent is the base branch.
      - uses: actions/checkout@v6
        with:
          path: project
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/checkout@v6
        with:
          # Write these two out. On a fork's pull request variables are empty, and
          # an empty repository would check out and build the pull request itself.
          repository: OWNER/gatekeeper
          ref: COMMIT
          token: ${{ secrets.GATEKEEPER_READ_TOKEN || github.token }}
          path: gatekeeper
          persist-credentials: false
      - uses: ./gatekeeper
        with:
          path: project
          args: |
            --config-ref=HEAD^1
            --ref=HEAD
