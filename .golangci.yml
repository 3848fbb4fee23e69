version: "2"

run:
  timeout: 15m
  build-tags: [lab, long]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - misspell
    - nolintlint
    - unconvert
    - usetesting
    - wastedassign
  settings:
    misspell:
      mode: restricted
      ignore-rules: [konfiguration]
    staticcheck:
      checks:
        - all
        # golangci-lint's defaults.
        - -ST1000
        - -ST1003
        - -ST1016
        - -ST1020
        - -ST1021
        - -ST1022
        # These five analyse every dependency, and take minutes over the one huge
        # literal that holds jsonnet's standard library.
        - -S1011
        - -SA4017
        - -SA4018
        - -SA4023
        - -SA5012
  exclusions:
    presets:
      - std-error-handling # closing what was only read, and printing
    rules:
      - linters: [staticcheck]
        text: ST1005 # an error may end in a hint, which is a sentence

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
