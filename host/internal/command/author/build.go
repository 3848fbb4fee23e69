package author

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/fetch/remote"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/internal/guestbuild"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/signature"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/text"
	"github.com/bulkhead/bulkhead/internal/wasmfile"
)

const descriptorFile = "plugin.json"

// Build returns the plugin in a folder, with its descriptor in it. prebuilt names
// a module that another compiler made; if it is empty, the folder is a Go
// package or a Rust crate. The same sources and the same Go give the same bytes.
func Build(ctx context.Context, dir, prebuilt string) (*plugin.Plugin, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, problem.New("%s is not a folder", dir).Hint("name the plugin's folder, or start one with `bulkhead plugin new`")
	}
	descriptor, err := readDescriptor(dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, descriptorFile), err)
	}
	var module []byte
	if prebuilt != "" {
		if module, err = plugin.ReadModule(prebuilt); err != nil {
			return nil, fmt.Errorf("%s: %w", prebuilt, err)
		}
	} else if isCrate(dir) {
		if module, err = compileRust(ctx, dir); err != nil {
			return nil, err
		}
	} else if module, err = guestbuild.Compile(ctx, dir, "."); errors.Is(err, exec.ErrNotFound) {
		return nil, problem.New("go is not on PATH").Hint("install Go; for another language, build the module yourself and pass it with --module")
	} else if err != nil {
		return nil, err
	}

	file, err := wasmfile.Parse(module)
	if err != nil {
		return nil, err
	}
	section, err := json.Marshal(descriptor)
	if err != nil {
		return nil, err
	}
	file.SetCustom(abi.DescriptorSection, section)
	return plugin.FromModule(descriptor.Name, file.Bytes())
}

// readDescriptor fills in what the file leaves out, or all if there is no file.
func readDescriptor(dir string) (abi.Descriptor, error) {
	name, err := nameOf(dir)
	descriptor := abi.Descriptor{Name: name, ABI: abi.Version}
	if err != nil {
		return descriptor, err
	}
	data, err := os.ReadFile(filepath.Join(dir, descriptorFile))
	if errors.Is(err, fs.ErrNotExist) {
		return descriptor, nil
	} else if err == nil {
		data, err = text.Decode(data)
	}
	if err != nil {
		return descriptor, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&descriptor); err != nil {
		return descriptor, problem.New("%s", strings.TrimPrefix(err.Error(), "json: ")).Hint("it is a JSON object with name, version, abi, role, input, judge, configSchema and grants")
	}
	switch err := manifest.CheckChoices(descriptor.Role, descriptor.Input, descriptor.Judge); {
	case err != nil:
		return descriptor, err
	case descriptor.Name == "" || !plugin.IsName(descriptor.Name):
		return descriptor, problem.New("%q cannot be a plugin's name", descriptor.Name).Hint("use letters, digits and dashes")
	case descriptor.ConfigSchema != nil:
		if _, err := plugin.CompileSchema(descriptor.ConfigSchema); err != nil {
			return descriptor, fmt.Errorf("configSchema: %w", err)
		}
	}
	return descriptor, nil
}

// Push publishes a module's file, and returns the reference that pins it. It signs with keyFile, or
// attaches signatureFile.
func Push(ctx context.Context, name, reference, keyFile, signatureFile string) (string, error) {
	module, err := plugin.ReadModule(name)
	if err == nil {
		_, err = plugin.FromModule(name, module)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	signed, err := signatureFor(module, keyFile, signatureFile)
	if err != nil {
		return "", err
	}
	return remote.Push(ctx, reference, module, signed)
}

func signatureFor(module []byte, key, file string) (string, error) {
	if key != "" && file != "" {
		return "", errors.New("--key makes a signature and --signature gives one; use one of them")
	} else if key == "" && file == "" {
		return "", nil
	}
	data, err := size.ReadFile(key+file, signature.MaxKey)
	if err != nil {
		return "", fmt.Errorf("%s: %w", key+file, err)
	}
	if file != "" {
		signed, err := signature.Parse(data)
		if err != nil {
			return "", fmt.Errorf("%s: %w", file, err)
		}
		return signed, nil
	}
	signed, err := signature.Sign(data, []byte(os.Getenv(signature.PasswordVariable)), module)
	if err != nil {
		return "", problem.New("%s: %w", key, err).Hint("if the key has a password, put that in COSIGN_PASSWORD")
	}
	return signed, nil
}
