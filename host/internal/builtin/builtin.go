// Package builtin holds the plugins that are embedded in the binary.
package builtin

import (
	"archive/zip"
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/klauspost/compress/zstd"

	"github.com/bulkhead/bulkhead/abi"
)

// Names lists the built-in plugins. Each has its source in plugins/NAME.
var Names = []string{"cel", "fleet", "helm", "jsonnet", "kustomize", "node-cni", "node-cri", "node-kubelet", "node-os", "node-rootfs", "schema", "substitute"}

// modules has NAME.zst and NAME.json for each plugin, and sdk.zip, from build/plugins.
//
//go:embed modules
var modules embed.FS

// Info is what the host needs to know of a plugin before it unpacks it.
type Info struct {
	Digest     string         `json:"digest"`
	Descriptor abi.Descriptor `json:"descriptor"`
}

// Describe returns the info of one of the Names.
func Describe(name string) (Info, error) {
	var info Info
	encoded, err := modules.ReadFile("modules/" + name + ".json")
	if err != nil {
		return info, fmt.Errorf("this binary was built without the %s plugin\nhint: build it with `make build`", name)
	}
	return info, json.Unmarshal(encoded, &info)
}

// Module unpacks a plugin.
func Module(name string) ([]byte, error) {
	packed, err := modules.ReadFile("modules/" + name + ".zst")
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

// SDK returns the sources of the Go SDK, as a module.
func SDK() (fs.FS, error) {
	packed, err := modules.ReadFile("modules/sdk.zip")
	if err != nil {
		return nil, errors.New("this binary was built without the SDK\nhint: build it with `make build`")
	}
	return zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
}
