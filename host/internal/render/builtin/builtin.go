// Package builtin holds the plugins that are embedded in the binary.
package builtin

import (
	"context"
	"embed"
	"encoding/json"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/bulkhead/bulkhead/abi"
)

// Names lists the built-in plugins. Each has its source in plugins/NAME, or is one of the [Functions].
var Names = slices.Sorted(slices.Values(append([]string{
	"argocd", "cel", "fleet", "flux", "helm", "jsonnet", "kustomize", "node-cni", "node-control-plane", "node-cri", "node-kubelet", "node-os", "node-rootfs", "schema", "substitute", "sync",
}, Functions...)))

// modules has NAME.zst and NAME.json for each plugin, from build/plugins.
//
//go:embed modules
var modules embed.FS

// Info is what the host needs to know of a plugin before it unpacks it.
type Info struct {
	Digest     string         `json:"digest"`
	Descriptor abi.Descriptor `json:"descriptor"`
	FromSource bool           `json:"-"` // it is not embedded, and [Module] takes a while
}

// Describe returns the info of one of the Names.
func Describe(name string) (Info, error) {
	var info Info
	encoded, err := modules.ReadFile("modules/" + name + ".json")
	if err != nil {
		return describeSource(name)
	}
	return info, json.Unmarshal(encoded, &info)
}

// Module unpacks a plugin, or builds it.
func Module(ctx context.Context, name string) ([]byte, error) {
	packed, err := modules.ReadFile("modules/" + name + ".zst")
	if err != nil {
		packed, err = build(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil)
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return decoder.DecodeAll(packed, nil)
}
