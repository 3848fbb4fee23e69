// Plugins builds the built-in plugins, with the engine patches applied, and puts
// them where the binary embeds them. Run it from the root of the module:
//
//	go run ./build/plugins [-workspace DIR] [-update-sums] [-names] [NAME...]
//
// The same sources and the same Go give the same bytes.
package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/build/plugins/optimize"
	"github.com/bulkhead/bulkhead/internal/guestbuild"
	"github.com/bulkhead/bulkhead/internal/wasmfile"
)

const modulesDir = "host/internal/render/builtin/modules"

var keepNames = flag.Bool("names", false, "keep the functions' names, for a profiler")

var updateSums = flag.Bool("update-sums", false, "accept the engines' code as it is now, in "+sumsFile)

func main() {
	log.SetFlags(0)
	workspace := flag.String("workspace", "", "only lay out the patched sources in `DIR`, to profile or vet them")
	flag.Parse()

	var err error
	if *workspace != "" {
		err = layOut(*workspace)
	} else {
		err = buildAll(flag.Args())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func buildAll(names []string) error {
	if len(names) == 0 {
		descriptors, _ := filepath.Glob("plugins/*/plugin.json") // the pattern is well formed
		if len(descriptors) == 0 {
			return errors.New("found no plugins; run this from the root of the module")
		}
		for _, descriptor := range descriptors {
			names = append(names, filepath.Base(filepath.Dir(descriptor)))
		}
	}
	workspace, err := os.MkdirTemp("", "bulkhead-plugins-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(workspace)
	if err := layOut(workspace); err != nil {
		return err
	}
	for _, name := range names {
		module, info, err := compile(workspace, name)
		if err == nil {
			err = store(name, module, info)
		}
		if err != nil {
			return fmt.Errorf("plugin %s: %w", name, err)
		}
	}
	return nil
}

// compile returns a plugin's module, and the info that package builtin reads.
func compile(workspace, name string) (module, info []byte, err error) {
	if module, err = guestbuild.Compile(context.Background(), workspace, "./plugins/"+name, optimize.LinkerFlags); err != nil {
		return nil, nil, err
	}
	written, err := os.ReadFile(filepath.Join("plugins", name, "plugin.json"))
	if err != nil {
		return nil, nil, err
	}
	var descriptor bytes.Buffer
	if err := json.Compact(&descriptor, written); err != nil {
		return nil, nil, fmt.Errorf("plugin.json: %w", err)
	}
	file, err := wasmfile.Parse(module)
	if err != nil {
		return nil, nil, err
	}
	if _, err := optimize.Module(file); err != nil {
		return nil, nil, err
	} else if !*keepNames {
		file.RemoveCustom(wasmfile.NameSection)
	}
	file.SetCustom(abi.DescriptorSection, descriptor.Bytes())
	module = file.Bytes()
	return module, fmt.Appendf(nil, `{"digest":"%x","descriptor":%s}`+"\n", sha256.Sum256(module), &descriptor), nil
}

// store writes the info last, so that it never describes a module that is not there.
func store(name string, module, info []byte) error {
	base := filepath.Join(modulesDir, name)
	if _, err := os.Stat(base + ".zst"); err == nil {
		if old, err := os.ReadFile(base + ".json"); err == nil && bytes.Equal(old, info) {
			return nil
		}
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBetterCompression))
	if err != nil {
		return err
	}
	if err := os.WriteFile(base+".zst", encoder.EncodeAll(module, nil), 0o644); err != nil {
		return err
	}
	return os.WriteFile(base+".json", info, 0o644)
}
