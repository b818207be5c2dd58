# Fails a pull request that widens what the gates may reach or run, until someone
# gives it the label "widening-approved". Copy it to .github/workflows/, make it a
# required check, and replace OWNER and COMMIT below. If your copy of gatekeeper is
# private, set the secret GATEKEEPER_READ_TOKEN to a token that can read it.
name: audit

on:
  pull_request:
    types: [opened, reopened, synchronize, edited, labeled, unlabeled]

permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-latest
    timeout-minutes: 10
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
      - uses: actions/setup-go@v6
        with:
          go-version-file: gatekeeper/go.mod
          cache-dependency-path: gatekeeper/go.sum
      - name: Install gatekeeper
        run: CGO_ENABLED=0 go install -C gatekeeper ./cmd/gatekeeper

      - name: Audit the change
        env:
          # Only the act of labelling approves, so a label left from before a
          # later push does not.
          APPROVED: ${{ github.event.action == 'labeled' && github.event.label.name == 'widening-approved' }}
        run: |
          status=0
          gatekeeper audit project --base HEAD^1 || status=$?
          if [ "$status" = 1 ] && [ "$APPROVED" = true ]; then
            status=0
          fi
          exit "$status"
