# For build/lint, which runs on the patched engines: only our files count.
version: "2"

run:
  timeout: 15m
  tests: false
  relative-path-mode: wd

linters:
  default: standard
  settings:
    staticcheck:
      # The same five as in .golangci.yml are too slow.
      checks: [all, -S1011, -SA4017, -SA4018, -SA4023, -SA5012]
  exclusions:
    rules:
      - path-except: bulkhead_[a-z]+\.go$
        linters: [errcheck, govet, ineffassign, staticcheck, unused]
      - linters: [staticcheck]
        text: ST10 # names and messages follow upstream's
