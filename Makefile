MODULE  := github.com/bulkhead/bulkhead
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX  ?= /usr/local
EXAMPLE := testdata/examples/shop/policy
STAMP   := -s -w -X $(MODULE)/internal/version.stamp=$(VERSION)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

# The same for the binary, the tests and the linter, so that each package is compiled once.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

.PHONY: build plugins install dist image demo demo-cluster test test-long test-node test-node-long test-node-vm lint bench bench-render bench-apply bench-controller clean

build: plugins
	go build -ldflags '$(STAMP)' -o bin/bulkhead ./cmd/bulkhead

# The built-in plugins, which the binary embeds, and the example's validator.
plugins:
	go run ./build/plugins
	go run ./host/internal/render/precompile
	GOOS=wasip1 GOARCH=wasm go build -ldflags '-s -w' -o $(EXAMPLE)/policy.wasm ./$(EXAMPLE)

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/bulkhead '$(DESTDIR)$(PREFIX)/bin/bulkhead'

dist: plugins
	go run ./build/dist -version '$(VERSION)' -ldflags '$(STAMP)' $(PLATFORMS)

# The controller's image, in dist/. BASE names an image to start from.
image: build
	go run -ldflags '$(STAMP)' ./build/image -base '$(BASE)'

demo: build
	go run ./build/demo

# Only the demo's API server, for the tutorial.
demo-cluster: build
	go run ./build/demo -serve

test: plugins
	go test -vet=off -timeout 20m ./...
	@if build/lab/can-run; then echo 'This machine can also run the node tests: make test-node'; fi

# What is too slow for CI. The race detector needs a C compiler.
test-long: build
	CGO_ENABLED=1 go test -race -tags long -vet=off -timeout 90m ./...
	if build/lab/can-run; then $(MAKE) -o build test-node-long; fi

# Real nodes, in namespaces that have no route out.
test-node: image
	build/lab/can-run
	go test -tags lab -count 1 -parallel 4 -timeout 20m -skip 'VM|Long' ./build/lab

# Upgrades, kills, a second control plane and restores.
test-node-long: build
	build/lab/can-run
	LAB_LONG=1 go test -tags lab -count 1 -timeout 90m -run Long ./build/lab

# A node with a kernel of its own, under QEMU.
test-node-vm: build
	LAB_VM=1 go test -tags lab -count 1 -timeout 40m -v -run VM ./build/lab

lint:
	build/lint

bench: bench-render bench-apply bench-controller

# FOLDERS names further kustomizations, charts and jsonnet files to measure.
bench-render: build
	go run ./build/bench/render $(FOLDERS)

bench-apply: build
	go run ./build/bench/apply

bench-controller: build
	go run ./build/bench/controller

clean:
	rm -rf dist
	rm -f bin/bulkhead plugins/internal/kindtable/data/kinds.txt $(EXAMPLE)/policy.wasm $(addprefix host/internal/render/builtin/modules/*.,zst json) host/internal/render/builtin/code/*.zst
