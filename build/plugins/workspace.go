package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

const patchesDir = "build/patches"

// layOut makes dir a module with the plugins' sources, and patched copies of the
// engines in place of upstream's. Only its go.mod has replace directives.
func layOut(dir string) error {
	if err := writeKinds(); err != nil {
		return err
	}
	for _, source := range []string{"abi", "plugins", "internal/configs", "go.sum"} {
		if err := copySources(source, filepath.Join(dir, source)); err != nil {
			return err
		}
	}
	data, err := os.ReadFile("go.mod")
	if err != nil {
		return err
	}
	mod, err := modfile.Parse("go.mod", data, nil)
	if err != nil {
		return err
	}

	// A patch's folder is the import path of the package that it changes.
	copied := map[string]bool{}
	var displaced sums
	err = fs.WalkDir(os.DirFS(patchesDir), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" {
			return err
		}
		module := moduleOf(mod, name)
		if module == "" {
			return fmt.Errorf("patch %s: go.mod requires no module with that package", name)
		}
		if !copied[module] {
			copied[module] = true
			if err := copyModule(module, filepath.Join(dir, "engines", module)); err != nil {
				return err
			}
			if err := mod.AddReplace(module, "", "./engines/"+module, ""); err != nil {
				return err
			}
		}
		note := func(what, source string) { displaced.add(path.Dir(name)+"/"+what, source) }
		if err := applyPatch(filepath.Join(patchesDir, name), filepath.Join(dir, "engines", path.Dir(name)), note); err != nil {
			return fmt.Errorf("patch %s: %w", name, err)
		}
		return nil
	})
	if err == nil {
		err = displaced.check(sumsFile, *updateSums)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "go.mod"), modfile.Format(mod.Syntax), 0o644)
}

func moduleOf(mod *modfile.File, name string) (longest string) {
	for _, required := range mod.Require {
		if module := required.Mod.Path; strings.HasPrefix(name, module+"/") && len(module) > len(longest) {
			longest = module
		}
	}
	return longest
}

func copyModule(module, to string) error {
	dir, err := download(module)
	if err != nil {
		return err
	}
	return copySources(dir, to)
}

// download returns the folder of a module that go.mod requires.
func download(module string) (string, error) {
	var out bytes.Buffer
	command := exec.Command("go", "mod", "download", "-json", module)
	command.Stdout, command.Stderr = &out, os.Stderr
	if err := command.Run(); err != nil {
		return "", fmt.Errorf("cannot download %s: %w\n%s", module, err, &out)
	}
	var downloaded struct{ Dir string }
	err := json.Unmarshal(out.Bytes(), &downloaded)
	return downloaded.Dir, err
}

// copySources copies a file or a folder, less its tests.
func copySources(from, to string) error {
	return filepath.WalkDir(from, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata":
			return fs.SkipDir
		case entry.IsDir() || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		data, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		copied := to + strings.TrimPrefix(name, from)
		if err := os.MkdirAll(filepath.Dir(copied), 0o755); err != nil {
			return err
		}
		return os.WriteFile(copied, data, 0o644)
	})
}

// sumsFile has a line for each piece of an engine that a patch displaces: its hash, and what it is.
const sumsFile = patchesDir + "/upstream.sum"

// sums are the lines of that file.
type sums []string

func (s *sums) add(what, source string) {
	*s = append(*s, fmt.Sprintf("%s %.8x\n", what, sha256.Sum256([]byte(source))))
}

// check fails if upstream has changed what a patch displaces, since the patch would hide that change.
func (s sums) check(file string, update bool) error {
	slices.Sort(s)
	if update {
		return os.WriteFile(file, []byte(strings.Join(s, "")), 0o644)
	}
	recorded, err := os.ReadFile(file)
	lines := slices.Collect(strings.Lines(strings.ReplaceAll(string(recorded), "\r", "")))
	if err != nil || slices.Equal(s, lines) {
		return err
	}
	changed := slices.DeleteFunc(slices.Clone(s), func(line string) bool { return slices.Contains(lines, line) })
	return fmt.Errorf("%s does not match what the patches displace. New or changed:\n%s"+
		"Compare each patch with upstream's code, and then run: go run ./build/plugins -update-sums", file, strings.Join(changed, ""))
}
