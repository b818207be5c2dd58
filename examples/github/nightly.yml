# Runs the gates every night on throwaway Hetzner servers, and every hour deletes
# whatever has expired. Copy it to .github/workflows/, then set:
#   the variable GATEKEEPER_REPOSITORY   owner/name of your copy of gatekeeper
#   the variable GATEKEEPER_COMMIT       the commit of it that you trust with the token
#   the secrets HCLOUD_TOKEN and ANTHROPIC_API_KEY
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
    - cron: "47 * * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  gates:
    if: github.event.schedule != '47 * * * *'
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          path: project
          persist-credentials: false
      - uses: actions/checkout@v6
        with:
          repository: ${{ vars.GATEKEEPER_REPOSITORY }}
          ref: ${{ vars.GATEKEEPER_COMMIT }}
          path: gatekeeper
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: gatekeeper/go.mod
          cache-dependency-path: gatekeeper/go.sum
      - name: Install gatekeeper
        id: install
        run: CGO_ENABLED=0 go install -C gatekeeper ./cmd/...

      - name: Run the gates
        # exec, so that a cancelled job's signal reaches gatekeeper.
        run: exec gatekeeper apply project --out evidence
        env:
          HCLOUD_TOKEN: ${{ secrets.HCLOUD_TOKEN }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

      # Also after a failure, a time-out or a cancellation.
      - name: Destroy what is left
        if: always() && steps.install.outcome == 'success'
        run: gatekeeper destroy
        env:
          HCLOUD_TOKEN: ${{ secrets.HCLOUD_TOKEN }}

      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: evidence
          path: evidence
          if-no-files-found: ignore

  # Needs no journal, so it also covers a job whose whole machine vanished.
  gc:
    if: github.event.schedule != '17 2 * * *'
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          repository: ${{ vars.GATEKEEPER_REPOSITORY }}
          ref: ${{ vars.GATEKEEPER_COMMIT }}
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Install gatekeeper
        run: CGO_ENABLED=0 go install ./cmd/gatekeeper
      - name: Delete what has expired
        run: gatekeeper gc
        env:
          HCLOUD_TOKEN: ${{ secrets.HCLOUD_TOKEN }}
