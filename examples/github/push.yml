# Runs the gates of each push to main with gatekeeper's action, on the job's own
# machine. Copy it to .github/workflows/, then set the variables:
#   GATEKEEPER_REPOSITORY   owner/name of your copy of gatekeeper
#   GATEKEEPER_COMMIT       the commit of it to use
name: gates

on:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  gates:
    runs-on: ubuntu-latest
    timeout-minutes: 60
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
      - uses: ./gatekeeper
        with:
          path: project
          args: --parallelism=2
