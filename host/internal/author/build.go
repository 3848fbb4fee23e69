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
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/internal/guestbuild"
	"github.com/bulkhead/bulkhead/internal/text"
	"github.com/bulkhead/bulkhead/internal/wasmfile"
)

const descriptorFile = "plugin.json"

// Build returns the plugin in a folder, with its descriptor in it. prebuilt names
// a module that another compiler made; if it is empty, the folder is a Go
// package. The same sources and the same Go give the same bytes.
func Build(ctx context.Context, dir, prebuilt string) (*plugin.Plugin, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder\nhint: name the plugin's folder, or start one with `bulkhead plugin new`", dir)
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
	} else if module, err = guestbuild.Compile(ctx, dir, "."); errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("go is not on PATH\nhint: install Go; for another language, build the module yourself and pass it with --module")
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
		return descriptor, fmt.Errorf("%s\nhint: it is a JSON object with name, version, abi, role, configSchema and grants", strings.TrimPrefix(err.Error(), "json: "))
	}
	switch {
	case !slices.Contains([]abi.Role{"", abi.RoleGenerate, abi.RoleTransform, abi.RoleValidate}, descriptor.Role):
		return descriptor, fmt.Errorf("there is no role %q\nhint: the roles are generate, transform and validate", descriptor.Role)
	case descriptor.Name == "" || !plugin.IsName(descriptor.Name):
		return descriptor, fmt.Errorf("%q cannot be a plugin's name\nhint: use letters, digits and dashes", descriptor.Name)
	case descriptor.ConfigSchema != nil:
		if _, err := plugin.CompileSchema(descriptor.ConfigSchema); err != nil {
			return descriptor, fmt.Errorf("configSchema: %w", err)
		}
	}
	return descriptor, nil
}
