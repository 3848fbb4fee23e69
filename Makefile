MODULE  := github.com/bulkhead/bulkhead
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
EXAMPLE := testdata/examples/shop/policy

.PHONY: build plugins demo test lint bench bench-render bench-apply clean

build: plugins
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X $(MODULE)/internal/version.stamp=$(VERSION)' -o bin/bulkhead ./cmd/bulkhead

# The built-in plugins, which the binary embeds, and the example's validator.
plugins:
	go run ./build/plugins
	GOOS=wasip1 GOARCH=wasm go build -trimpath -ldflags '-s -w' -o $(EXAMPLE)/policy.wasm ./$(EXAMPLE)

demo: build
	go run ./build/demo

test: plugins
	go test -timeout 20m ./...

lint:
	build/lint

bench: bench-render bench-apply

# FOLDERS names further kustomizations, charts and jsonnet files to measure.
bench-render: build
	go run ./build/bench/render $(FOLDERS)

bench-apply: build
	go run ./build/bench/apply

clean:
	rm -f bin/bulkhead plugins/internal/kindtable/data/kinds.txt $(EXAMPLE)/policy.wasm $(addprefix host/internal/builtin/modules/*.,zst json zip)
