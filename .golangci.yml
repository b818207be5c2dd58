version: "2"
run:
  build-tags: [install, live, vm]
  allow-parallel-runners: true
linters:
  default: standard
  enable: [errorlint, misspell, unconvert, copyloopvar, nolintlint]
  exclusions:
    presets: [std-error-handling]
