# For build/lint, which runs on the patched engines: only our files count.
version: "2"

run:
  timeout: 15m
  tests: false
  relative-path-mode: wd

linters:
  default: standard
  exclusions:
    rules:
      - path-except: bulkhead_[a-z]+\.go$
        linters: [errcheck, govet, ineffassign, staticcheck, unused]
      - linters: [staticcheck]
        text: ST10 # names and messages follow upstream's
