# Every night, gives each new ticket to an agent, and opens a pull request for each
# PASS. Move it to .github/workflows/, let Actions create pull requests, and set:
#   the variable GATEKEEPER_REPOSITORY   owner/name of your copy of gatekeeper
#   the variable GATEKEEPER_COMMIT       the commit of it that you trust with the key
#   the secret ANTHROPIC_API_KEY
name: tickets

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

concurrency: tickets

permissions:
  contents: write
  pull-requests: write

defaults:
  run:
    shell: bash
    working-directory: project

jobs:
  tickets:
    runs-on: ubuntu-latest
    timeout-minutes: 300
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
        run: CGO_ENABLED=0 go install -C ../gatekeeper ./cmd/gatekeeper

      - name: Find the tickets that never had a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          shopt -s nullglob
          for file in tickets/*.md; do
            ticket=$(basename "$file" .md)
            pulls=$(gh pr list --state all --head "gatekeeper/$ticket" --json number --jq length)
            if [ "$pulls" = 0 ]; then echo "--gate=ticket.$ticket"; fi
          done >../gates

      - name: Run their gates
        id: apply
        continue-on-error: true
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          mapfile -t gates <../gates
          [ "${#gates[@]}" = 0 ] || exec gatekeeper apply "${gates[@]}" --sudo --out ../evidence

      - name: Finish what an outage blocked
        if: steps.apply.outcome == 'failure'
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          sleep 120
          mapfile -t gates <../gates
          exec gatekeeper apply "${gates[@]}" --sudo --resume ../evidence

      - name: Open a pull request for each PASS
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          shopt -s nullglob
          gh auth setup-git
          status=0
          for dir in ../evidence/ticket.*.fix; do
            gatekeeper verify "$dir" --expect pass || continue
            branch=gatekeeper/$(basename "${dir#../evidence/ticket.}" .fix)
            gatekeeper publish "$dir" --branch "$branch" --push origin &&
              gh pr create --head "$branch" --title "$(git log -1 --format=%s "$branch")" --body-file "$dir/summary.md" || status=1
          done
          exit "$status"

      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: evidence
          path: evidence
          if-no-files-found: ignore
